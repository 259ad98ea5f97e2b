/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Xen's own scheduler, roughly: it moves vCPUs with no home from a busy LLC to a quieter one,
 * and now and then for no reason.  Also what the hypervisor's survey.c would find.
 */

#include <math.h>

#include "host.h"

static double wanted[XENIO_PLAN_LLCS];

static unsigned int any_of(uint64_t llcs)
{
    for ( unsigned int skip = below(__builtin_popcountll(llcs)); skip; skip-- )
        llcs &= llcs - 1;

    return __builtin_ctzll(llcs);
}

static double fullness(unsigned int llc, double more)
{
    return (wanted[llc] + more) / (host.plan.llcs[llc].cpus + 1e-9);
}

static void balance(struct vcpu *v)
{
    unsigned int llc;

    if ( v->home != XENIO_NO_LLC || !v->allowed )
        return;

    llc = any_of(v->allowed);
    if ( !(v->allowed & xenio_llc_bit(v->llc)) || below(100) < host.drift ||
         (wanted[v->llc] > host.plan.llcs[v->llc].cores * XENIO_ONE_CPU &&
          fullness(llc, v->wanted + XENIO_ONE_CPU / 2) < fullness(v->llc, 0)) )
    {
        wanted[v->llc] -= v->wanted;
        wanted[v->llc = llc] += v->wanted;
    }
}

bool is_pinned(const struct vcpu *v, unsigned int llc)
{
    return !(v->allowed & host.plan.spare & ~xenio_llc_bit(llc));
}

void run_scheduler(void)
{
    struct xenio_llc *llcs = host.plan.llcs;

    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        wanted[llc] = llcs[llc].pinned_now = 0;
    for_every_vcpu ( v )
        wanted[v->llc] += v->wanted = fmin(v->wanted, XENIO_ONE_CPU);
    for_every_vcpu ( v )
        balance(v);

    for_every_vcpu ( v )
    {
        /* A vCPU queues when the others have taken every CPU, and more so beyond that. */
        double others = fullness(v->llc, -v->wanted) / XENIO_ONE_CPU;
        double running = v->wanted / fmax(fullness(v->llc, 0) / XENIO_ONE_CPU, 1);

        v->ran = fmin(v->wanted * (1 + pow(fmin(fmax(others, 0), 2), llcs[v->llc].cpus)),
                      XENIO_ONE_CPU);

        /* The survey sees only who is running at one instant. */
        if ( !v->node.io.evidence_us && is_pinned(v, v->llc) && below(XENIO_ONE_CPU) < running )
            llcs[v->llc].pinned_now += XENIO_ONE_CPU;
    }

    for ( unsigned int llc = 0; llc < host.plan.nr_llcs; llc++ )
        llcs[llc].idle_now = fmax((double)llcs[llc].cpus * XENIO_ONE_CPU - wanted[llc], 0);
}
