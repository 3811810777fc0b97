// A sieve, a factorial of many words, and digits of pi by a spigot: unsigned products and division.

#include "print.h"

static void sieve(void) {
  static char is_composite[20000];
  int32_t primes = 0;
  for (uint32_t n = 2; n < sizeof is_composite; n++) {
    if (is_composite[n]) continue;
    primes++;
    for (uint32_t multiple = n * n; multiple < sizeof is_composite; multiple += n) is_composite[multiple] = 1;
  }
  print("primes", primes);
}

static void factorial(uint32_t n) {
  uint32_t words[24] = {1};
  for (uint32_t factor = 2; factor <= n; factor++) {
    uint64_t carry = 0;
    for (int i = 0; i < 24; i++) {
      carry += (uint64_t)words[i] * factor;
      words[i] = (uint32_t)carry;
      carry >>= 32;
    }
  }
  for (int i = 0; i < 24; i++) print("factorial", (int32_t)words[i]);
}

// Each round gives four decimal digits, from a mixed-radix number whose digits are all 2.
static void pi(void) {
  enum { PLACES = 14 * 20 };
  uint32_t digits[PLACES + 1], held = 0;
  for (int i = 0; i <= PLACES; i++) digits[i] = 2000;
  for (uint32_t places = PLACES; places > 0; places -= 14) {
    uint32_t carry = 0;
    for (uint32_t i = places; i > 0; i--) {
      uint32_t sum = carry * i + digits[i] * 10000;
      digits[i] = sum % (2 * i - 1);
      carry = sum / (2 * i - 1);
    }
    print("pi", (int32_t)(held + carry / 10000));
    held = carry % 10000;
  }
}

int main(void) {
  sieve();
  factorial(120);
  pi();
  return 0;
}
