/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef METER_RESERVE_H
#define METER_RESERVE_H

#include <stddef.h>
#include <sys/mman.h>

/* Zeroed memory that costs nothing until it is used, or NULL. */
static inline void *reserve(size_t size)
{
    void *p = mmap(NULL, size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return p == MAP_FAILED ? NULL : p;
}

#endif
