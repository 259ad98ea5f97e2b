/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * No TLB flush after unmapping a grant that was never used.
 *
 * A backend maps most pages only to name them to a device, or to Xen. An x86
 * CPU sets a PTE's Accessed bit, with a locked write, before it caches the
 * translation, even speculatively. So if Xen writes the PTE with the bit clear,
 * and later removes exactly that value atomically, no TLB has ever held it.
 *
 * But a PV domain can clear the bit itself, and so keep a translation to a page
 * that its owner has taken back. The bit is therefore believed only of a domain
 * that could map that page anyway: one that is both the hardware and the
 * control domain. Linux clears it only in user mappings, which are left out, as
 * are writable ones. Under shadow paging the CPU walks other tables.
 *
 * Locking: the caller holds the page table's lock, so only a CPU's page walk
 * can race with us. The switch may change at any time: a PTE written while it
 * was off has the bit set, and one removed while it is off is always flushed.
 */

#include <xen/param.h>
#include <xen/percpu.h>
#include <xen/sched.h>
#include <xen/xenio/shortcuts.h>
#include <xen/xenio/verdict.h>

#include <asm/paging.h>

#include <public/grant_table.h>

static bool __read_mostly opt_skip_flush = XENIO_BUILT_SKIP_FLUSH;
#if XENIO_BUILT_SKIP_FLUSH /* Otherwise params.c answers to the name. */
boolean_runtime_param("skip-flush", opt_skip_flush);
#endif

/* In this CPU's batch, which is not preempted. An unmap clears one at most. */
static DEFINE_PER_CPU(unsigned int, cleared_unused);

static bool believed(const struct domain *d)
{
    return ACCESS_ONCE(opt_skip_flush) && is_hardware_domain(d) &&
           is_control_domain(d) && !paging_mode_enabled(d);
}

static bool watched(unsigned int grant_flags)
{
    return (grant_flags & (GNTMAP_readonly | GNTMAP_application_map |
                           GNTMAP_contains_pte)) == GNTMAP_readonly &&
           believed(current->domain);
}

l1_pgentry_t xenio_grant_pte(l1_pgentry_t pte, unsigned int grant_flags)
{
    if ( watched(grant_flags) )
        l1e_remove_flags(pte, _PAGE_ACCESSED);

    return pte;
}

bool xenio_grant_clear_unused(l1_pgentry_t *where, l1_pgentry_t pte,
                              unsigned int grant_flags)
{
    intpte_t unused = l1e_get_intpte(pte) & ~(intpte_t)_PAGE_ACCESSED;

    if ( !watched(grant_flags) ||
         cmpxchg(&l1e_get_intpte(*where), unused, 0) != unused )
        return false;

    this_cpu(cleared_unused)++;

    return true;
}

void xenio_unmaps_begin(void)
{
    this_cpu(cleared_unused) = 0;
}

bool xenio_unmaps_unused(unsigned int count)
{
    ASSERT(count && this_cpu(cleared_unused) <= count);

    if ( this_cpu(cleared_unused) != count )
        return false;

    xenio_count_shortcut(flushes_skipped);

    return true;
}
