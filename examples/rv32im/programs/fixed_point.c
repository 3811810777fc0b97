// The Mandelbrot set in fixed point, and quotients of either sign: signed products and division.

#include "print.h"

enum { FRACTION = 24, ONE = 1 << FRACTION };

static int32_t multiply(int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> FRACTION); }

static int escape_time(int32_t cx, int32_t cy) {
  int32_t x = 0, y = 0;
  for (int time = 0; time < 40; time++) {
    int32_t xx = multiply(x, x), yy = multiply(y, y);
    if (xx + yy > 4 * ONE) return time;
    y = 2 * multiply(x, y) + cy;
    x = xx - yy + cx;
  }
  return 40;
}

int main(void) {
  for (int row = -7; row <= 7; row++) {
    for (int column = -40; column <= 12; column++) put(" .:-=+*%#"[escape_time(column * (ONE / 20), row * (ONE / 7)) / 5]);
    put('\n');
  }
  for (int i = 0; i < 24; i++) {
    int32_t a = (int32_t)next_random();
    int32_t b = (int32_t)next_random() >> i | 2;
    uint32_t scale = next_random();
    print("quotient", a / b);
    print("remainder", a % (b ^ 4));
    print("seventh", a / 7);
    print("scaled", (int32_t)((int64_t)a * scale >> 32));
    print("order", (a < b) + 2 * (a < -5) + 4 * (scale < 2000) + 8 * (b >= 0));
  }
  return 0;
}
