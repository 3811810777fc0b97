        .section .text.start, "ax"
        .globl _start
_start: la sp, stack_top
        call main
        li a7, 93               # exit
        ecall
