/* SPDX-License-Identifier: GPL-2.0-only */
/* Work that Xen can leave out for PV domains, and how often it has. */

#ifndef __XEN_XENIO_SHORTCUTS_H__
#define __XEN_XENIO_SHORTCUTS_H__

#include <xen/cache.h>
#include <xen/smp.h>
#include <xen/types.h>

#include <asm/page.h>

struct cpu_user_regs;

/* Each CPU writes its own. They outlive it, so that the sums never fall. */
extern struct xenio_shortcuts {
    unsigned long flushes_skipped, fast_rdtscs;
} __cacheline_aligned xenio_shortcuts[NR_CPUS];

#define xenio_count_shortcut(which) \
    (ACCESS_ONCE(xenio_shortcuts[smp_processor_id()].which)++)

/* What unmapping a grant returns for GNTST_okay if no TLB can hold it. */
#define XENIO_GNTST_unused  1

/* The PTE with which to map a grant, given the one that Xen would use. */
l1_pgentry_t xenio_grant_pte(l1_pgentry_t pte, unsigned int grant_flags);
/* Clear a grant's PTE, in a locked page table, if it is known to be unused. */
bool xenio_grant_clear_unused(l1_pgentry_t *where, l1_pgentry_t pte,
                              unsigned int grant_flags);

/* If a PV guest's #GP came from RDTSC, complete that. */
bool xenio_fast_rdtsc(struct cpu_user_regs *regs);

#endif /* __XEN_XENIO_SHORTCUTS_H__ */
