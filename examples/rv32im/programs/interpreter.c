// A stack machine that counts the steps of Collatz sequences: a jump table, and many short branches.

#include "print.h"

enum operation { PUSH, COPY, SWAP, ADD, SUBTRACT, MULTIPLY, HALVE, IS_ODD, JUMP, JUMP_IF_ZERO, COUNT, HALT };

static const int8_t collatz[] = {
    /*  0 */ COPY, PUSH, -1, ADD, JUMP_IF_ZERO, 25,
    /*  6 */ COUNT, COPY, IS_ODD, JUMP_IF_ZERO, 22,
    /* 11 */ PUSH, -3, MULTIPLY, PUSH, 1, SWAP, SUBTRACT, COUNT, HALVE, JUMP, 0,
    /* 22 */ HALVE, JUMP, 0,
    /* 25 */ HALT,
};

static int32_t run(const int8_t *code, int32_t input) {
  int32_t stack[8] = {input}, *top = stack, count = 0;
  for (const int8_t *next = code;;) {
    switch (*next++) {
      case PUSH: *++top = *next++; break;
      case COPY: top[1] = top[0], top++; break;
      case SWAP: top[1] = top[0], top[0] = top[-1], top[-1] = top[1]; break;
      case ADD: top--, top[0] += top[1]; break;
      case SUBTRACT: top--, top[0] -= top[1]; break;
      case MULTIPLY: top--, top[0] *= top[1]; break;
      case HALVE: *top /= 2; break;
      case IS_ODD: *top &= 1; break;
      case JUMP: next = code + *next; break;
      case JUMP_IF_ZERO: next = *top-- == 0 ? code + *next : next + 1; break;
      case COUNT: count++; break;
      default: return count;
    }
  }
}

int main(void) {
  int32_t longest = 0;
  for (int32_t start = 1; start < 200; start++) {
    int32_t steps = run(collatz, start);
    if (steps > longest) {
      longest = steps;
      print("start", start);
      print("steps", steps);
    }
  }
  return 0;
}
