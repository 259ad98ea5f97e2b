/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds its own value in a vector register for five seconds, and prints how often it changed. */

#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    const time_t end = time(NULL) + 5;
    const unsigned long mine = getpid();
    unsigned long rounds = 0, changed = 0;

    for (; time(NULL) < end; rounds++) {
        unsigned long found, spins = 200000;

        __asm__ volatile("movq %2, %%xmm7; 1: dec %1; jnz 1b; movq %%xmm7, %0"
                         : "=r"(found), "+r"(spins) : "r"(mine) : "xmm7", "cc");
        changed += found != mine;
    }
    printf("%lu %lu\n", rounds, changed);

    return 0;
}
