/* SPDX-License-Identifier: GPL-2.0-only */
/* Turning noisy samples, taken at uneven times, into amounts and states. */

#include "policy.h"

#define BRIEF_US    (XENIO_BRIEF_MS * 1000U)
#define EXPIRY_US   (XENIO_EXPIRY_MS * 1000U)

/* An exponential moving average. It rounds so as to reach a steady sample. */
unsigned int xenio_average(unsigned int old, unsigned int sample,
                           unsigned int elapsed_us, unsigned int window_us)
{
    uint64_t gap = sample > old ? sample - old : old - sample;

    if ( elapsed_us >= window_us || !gap )
        return sample;

    gap = DIV_ROUND_UP(gap * elapsed_us, window_us);

    return sample > old ? old + gap : old - gap;
}

/*
 * Evidence fades slowly, so bursts add up. A late sample says only that the
 * condition held at some time, so it counts as if just one had been missed.
 */
void xenio_latch_update(struct xenio_latch *latch, bool holds,
                        unsigned int elapsed_us)
{
    elapsed_us = min(elapsed_us, EXPIRY_US);

    if ( holds )
    {
        latch->quiet_us = 0;
        latch->evidence_us += min(elapsed_us, 2 * XENIO_PERIOD_MS * 1000U);
        latch->on |= latch->evidence_us >= BRIEF_US;
        if ( latch->on )
            latch->evidence_us = BRIEF_US;
    }
    else
    {
        unsigned int faded = DIV_ROUND_UP(elapsed_us * XENIO_BRIEF_MS,
                                          XENIO_EXPIRY_MS);

        latch->quiet_us = min(latch->quiet_us + elapsed_us, EXPIRY_US);
        latch->evidence_us -= min(latch->evidence_us, faded);
        latch->on &= latch->evidence_us > 0;
    }
}
