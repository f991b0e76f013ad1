/* Retires exactly 2 * ITERATIONS + 4 instructions in user mode, the last of which is the exit. */
    .global _start
_start:
    ldr x1, =ITERATIONS
1:  subs x1, x1, #1
    b.ne 1b
    mov x0, #0
    mov x8, #93
    svc #0
