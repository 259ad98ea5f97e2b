/* SPDX-License-Identifier: GPL-2.0-only */
/* Work that Xen can leave out, and how often it has. */

#ifndef __XEN_XENIO_SHORTCUTS_H__
#define __XEN_XENIO_SHORTCUTS_H__

#include <xen/cache.h>
#include <xen/smp.h>
#include <xen/types.h>

#include <asm/page.h>

struct cpu_user_regs;

#ifdef CONFIG_XENIO

/* Each CPU writes its own. They outlive it, so that the sums never fall. */
extern struct xenio_shortcuts {
    unsigned long flushes_skipped, fast_rdtscs, walks_saved;
    unsigned long halts, halts_resumed;
} __cacheline_aligned xenio_shortcuts[NR_CPUS];

#define xenio_count_shortcut(which) \
    (ACCESS_ONCE(xenio_shortcuts[smp_processor_id()].which)++)

/* The PTE with which to map a grant, given the one that Xen would use. */
l1_pgentry_t xenio_grant_pte(l1_pgentry_t pte, unsigned int grant_flags);
/* The flags in which the two may differ. */
#define XENIO_GRANT_PTE_FLAGS _PAGE_ACCESSED
/* Clear a grant's PTE, in a locked page table, if it is known to be unused. */
bool xenio_grant_clear_unused(l1_pgentry_t *where, l1_pgentry_t pte,
                              unsigned int grant_flags);

/* A batch of unmaps needs no flush if each of them cleared an unused PTE. */
void xenio_unmaps_begin(void);
bool xenio_unmaps_unused(unsigned int count);

/* If a PV guest's #GP came from RDTSC, complete that. */
bool xenio_fast_rdtsc(struct cpu_user_regs *regs);

#else /* !CONFIG_XENIO */

/* Macros, as only x86 has these types. */
#define xenio_grant_pte(pte, grant_flags) (pte)
#define XENIO_GRANT_PTE_FLAGS 0
#define xenio_grant_clear_unused(where, pte, grant_flags) false

static inline void xenio_unmaps_begin(void) {}

static inline bool xenio_unmaps_unused(unsigned int count)
{
    return false;
}

static inline bool xenio_fast_rdtsc(struct cpu_user_regs *regs)
{
    return false;
}

#endif /* CONFIG_XENIO */

#endif /* __XEN_XENIO_SHORTCUTS_H__ */
