/* Fibres for x86-64. A suspended fibre is its stack pointer. swapcontext would cost a system call for every lane of
 * every shuffle. */
#include "simt.h"

#include <sys/mman.h>

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16, SAVED_REGISTERS = 6 };

__asm__(".text\n"
        ".globl simt_fibre_switch\n"
        ".hidden simt_fibre_switch\n"
        ".type simt_fibre_switch, @function\n"
        "simt_fibre_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size simt_fibre_switch, . - simt_fibre_switch\n");

simt_fibre simt_fibre_create(void (*body)(void)) {
    static size_t created;
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE) != 0)
        simt_fault("no memory for a thread's stack");
    /* Stacks that all began at one offset would fight for the same cache sets. */
    const size_t stagger = created++ % 64 * 832;
    /* Above the body's address is a null return address, which stops backtraces and aligns the stack. */
    uintptr_t *entry = (uintptr_t *)(stack + STACK_BYTES - stagger) - 2;
    *entry = (uintptr_t)body;
    return entry - SAVED_REGISTERS;
}
