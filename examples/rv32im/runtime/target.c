// All of the C library that the programs have on RV32IM.

#include <stddef.h>

#include "print.h"

// The linker places it, and it is read from memory after the run.
extern char output[];

void put(char c) {
  static size_t length;
  output[length++] = c;
}

// The compiler calls these two for large initialisers and copies.

void *memset(void *to, int value, size_t size) {
  for (size_t i = 0; i < size; i++) ((char *)to)[i] = (char)value;
  return to;
}

void *memcpy(void *to, const void *from, size_t size) {
  for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
  return to;
}
