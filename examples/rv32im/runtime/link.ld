/* Code starts at 0, where a run does. All else is in global memory, with the stack at its end. */
SECTIONS {
  .text 0 : { *(.text.start) *(.text .text.*) }
  . = 0x10000;
  .data : { *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*) }
  .bss : { *(.sbss .sbss.* .bss .bss.*) }
  ASSERT(. <= 0x80000, "the data runs into the output")
  /DISCARD/ : { *(.eh_frame) }
  output = 0x80000;
  stack_top = 0x100000;
}
