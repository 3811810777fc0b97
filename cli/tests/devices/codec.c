/* Says what an exported header makes of each word on stdin. NAME(x) gives the header's name for x. */
#include <inttypes.h>
#include <stdio.h>

#include "isa.h"

int main(void) {
  NAME(_word) word, again = { 0, 0 };
  NAME(_instruction) instruction;
  while (scanf("%16" SCNx64 "%16" SCNx64, &word.high, &word.low) == 2) {
    printf("%" PRIu32, NAME(_length)(word));
    if (NAME(_decode)(word, &instruction)) {
      NAME(_instruction) built = NAME(_new)(instruction.form);
      const char *name;
      printf(" %s", NAME(_name)(instruction.form));
      for (size_t place = 0; (name = NAME(_field_name)(instruction.form, place)); place++) {
        printf(" %s=%" PRIx64, name, instruction.fields[place]);
        NAME(_set)(&built, name, instruction.fields[place]);
      }
      built.residue = instruction.residue;
      if (NAME(_encode)(&built, &again)) return 1;
      printf(" %016" PRIx64 "%016" PRIx64 " %s", again.high, again.low, NAME(_illegality)(&built) ? "false" : "true");
    }
    printf("\n");
  }
  return 0;
}
