// Output and test values, alike on both machines.

#include <stdint.h>

void put(char c);

static inline void put_digits(uint32_t value) {
  if (value >= 10) put_digits(value / 10);
  put((char)('0' + value % 10));
}

static inline void print(const char *name, int32_t value) {
  while (*name) put(*name++);
  put(' ');
  if (value < 0) put('-');
  put_digits(value < 0 ? -(uint32_t)value : (uint32_t)value);
  put('\n');
}

// Marsaglia's xorshift generator.
static inline uint32_t next_random(void) {
  static uint32_t state = 2463534242u;
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state;
}
