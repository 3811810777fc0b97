#include <stdio.h>

#include "print.h"

void put(char c) { putchar(c); }
