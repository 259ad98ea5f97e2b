/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognises spinning: a CPU comes back to the same PAUSE within SPIN_WINDOW
 * instructions.  The lap is charged to the blocks that it went through, so a
 * block never shows more spinning than instructions.
 *
 * On hardware, a lock is released or an IPI answered within microseconds.  A spin
 * that goes on beyond SPIN_PATIENCE has stalled: if it waits for such a thing,
 * the build machine has descheduled the CPU that it waits for.
 */
#ifndef METER_SPIN_H
#define METER_SPIN_H

#include "blocks.h"

#define SPIN_WINDOW   128
#define SPIN_PATIENCE 8192  /* instructions: 2 us at hardware's pace */

struct spin {
    uintptr_t pause;    /* the PAUSE that began the lap, or 0 if none is open */
    uint64_t spun;      /* in the unbroken laps before this one */
    unsigned instructions;
    unsigned steps;
    struct {
        struct counts *block;
        unsigned instructions;
    } lap[SPIN_WINDOW];
};

/* The CPU has run @instructions, at least one, of @block. */
static inline void spin_step(struct spin *spin, struct counts *block,
                             unsigned instructions)
{
    if (!spin->pause) {
        return;
    }
    spin->instructions += instructions;
    if (spin->instructions > SPIN_WINDOW) {
        spin->pause = 0;
        return;
    }
    spin->lap[spin->steps].block = block;
    spin->lap[spin->steps++].instructions = instructions;
}

/* The last step ended in the PAUSE at address @pause. */
static inline void spin_pause(struct spin *spin, uintptr_t pause)
{
    if (spin->pause == pause) {
        for (unsigned i = 0; i < spin->steps; i++) {
            spin->lap[i].block->spinning += spin->lap[i].instructions;
            if (spin->spun >= SPIN_PATIENCE) {
                spin->lap[i].block->stalled += spin->lap[i].instructions;
            }
        }
        spin->spun += spin->instructions;
    } else {
        spin->spun = 0;
    }
    spin->pause = pause;
    spin->instructions = 0;
    spin->steps = 0;
}

static inline void spin_forget(struct spin *spin)
{
    spin->pause = 0;
}

#endif
