// CRC-32, Adler-32 and a rotating hash of the same bytes: logic, shifts and tables.

#include "print.h"

static uint8_t message[3000];
static uint32_t crc_table[256];

static uint32_t crc32(const uint8_t *bytes, int size) {
  uint32_t crc = ~0u;
  for (int i = 0; i < size; i++) crc = crc >> 8 ^ crc_table[(crc ^ bytes[i]) & 0xff];
  return ~crc;
}

static uint32_t adler32(const uint8_t *bytes, int size) {
  uint32_t low = 1, high = 0;
  for (int i = 0; i < size; i++) {
    low = (low + bytes[i]) % 65521;
    high = (high + low) % 65521;
  }
  return high << 16 | low;
}

static uint32_t rotating(const uint8_t *bytes, int size) {
  uint32_t hash = 0x811c9dc5;
  for (int i = 0; i < size; i++) {
    uint32_t count = (bytes[i] & 31) | 1;
    hash = (hash << count | hash >> (32 - count)) * 0x01000193 + bytes[i];
  }
  return hash;
}

int main(void) {
  for (uint32_t i = 0; i < 256; i++) {
    uint32_t entry = i;
    for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (-(entry & 1) & 0xedb88320);
    crc_table[i] = entry;
  }
  print("crc32 of the digits", (int32_t)crc32((const uint8_t *)"123456789", 9));
  for (int i = 0; i < 3000; i++) message[i] = (uint8_t)next_random();
  for (int size = 1; size <= 3000; size *= 7) {
    print("crc32", (int32_t)crc32(message, size));
    print("adler32", (int32_t)adler32(message, size));
    print("rotating", (int32_t)rotating(message, size));
  }
  return 0;
}
