/* SPDX-License-Identifier: GPL-2.0-only */
/* What the policy's part of a step costs, in the thread's CPU time and with cold caches. */

#include <immintrin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"

#define ROUNDS      15
#define MAX_STEPS   4096

static void evict(const void *data, size_t size)
{
    for ( size_t done = 0; done < size; done += XENIO_LINE_BYTES )
        _mm_clflush((const char *)data + done);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof(*values), by_value);

    return values[ROUNDS / 2];
}

/* Medians over the rounds, as an interrupt of this program may lengthen any one step. */
void time_steps(void)
{
    double longest[ROUNDS] = {}, total[ROUNDS] = {};
    unsigned int elapsed_us = 0;

    for ( unsigned int round = 0; round < ROUNDS; round++ )
    {
        double step_us[MAX_STEPS] = {};

        elapsed_us = run_workload();
        evict(&host.plan, sizeof(host.plan));
        for_each_domain ( d )
        {
            evict(d, sizeof(*d) + d->nr_vcpus * sizeof(d->vcpu[0]));
            evict(d->inboxes, d->nr_vcpus * sizeof(d->inboxes[0]));
        }
        _mm_mfence();

        plan_round(elapsed_us, step_us);
        for ( unsigned int step = 0; step < host.steps; step++ )
        {
            longest[round] = fmax(longest[round], step_us[step]);
            total[round] += step_us[step];
        }
    }

    printf("{\"longest_step_us\": %.1f, \"round_us\": %.1f, \"steps\": %u, \"round_ms\": %u}\n",
           median(longest), median(total), host.steps, elapsed_us / 1000);
}
