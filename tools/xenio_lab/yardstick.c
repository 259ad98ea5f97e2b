// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: yardstick INSTRUCTIONS
 * Runs about that many instructions, and prints exactly how many, and their nanoseconds.
 *
 * An emulator's speed depends on the kind of code.  As in a kernel, one
 * instruction in three here touches memory, and one in five is a branch.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LAP     20          /* instructions */
#define SPREAD  (256 << 10) /* bytes of data */

static char data[SPREAD + 64];

void laps(uint64_t count, char *memory, uint64_t mask);
__asm__(
    "   .text\n"
    "laps:\n"
    "   xor %eax, %eax\n"
    "1: add $4160, %rax\n"
    "   and %rdx, %rax\n"
    "   lea (%rsi,%rax), %rcx\n"
    "   call 2f\n"
    "   dec %rdi\n"
    "   jnz 1b\n"
    "   ret\n"
    "2: push %rbx\n"
    "   mov (%rcx), %rbx\n"
    "   mov 8(%rcx), %r8\n"
    "   test %rcx, %rcx\n"
    "   jz 3f\n"
    "   add %r8, %rbx\n"
    "   mov %rbx, %r9\n"
    "   shr $3, %r9\n"
    "   xor %rdi, %r9\n"
    "   lea 1(%r9), %r8\n"
    "   mov %r8, 16(%rcx)\n"
    "   mov %r9, %r10\n"
    "3: pop %rbx\n"
    "   ret\n");

static uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 2 ? strtoull(argv[1], NULL, 10) / LAP : 0, start;

    if (!count) {
        fputs("usage: yardstick INSTRUCTIONS\n", stderr);
        return 2;
    }
    laps(SPREAD / 64, data, SPREAD - 64);   /* fault the data in */
    start = now();
    laps(count, data, SPREAD - 64);
    printf("%" PRIu64 " %" PRIu64 "\n", count * LAP, now() - start);
    return 0;
}
