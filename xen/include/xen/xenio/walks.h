/* SPDX-License-Identifier: GPL-2.0-only */
/* Xen's copies to and from an HVM vCPU, without walking its tables for each. */

#ifndef __XEN_XENIO_WALKS_H__
#define __XEN_XENIO_WALKS_H__

#include <xen/types.h>

#ifdef CONFIG_XENIO

/* Enough for a runstate area, and the stacks of a task, idle and interrupts. */
#define XENIO_WALKS 4

/* Only the vCPU itself uses these. Zeroed, they match nothing. */
struct xenio_walks {
    unsigned int oldest;
    struct xenio_walk {
        /* What was asked, and all that the answer depended on. */
        unsigned long va, cr0, cr3, cr4, efer, p2m_epoch;
        bool write;
        uint8_t levels;
        struct xenio_walk_step {
            paddr_t maddr;
            uint64_t entry;
        } steps[4];

        /* The answer. */
        unsigned long gfn;
        struct page_info *page;
    } kept[XENIO_WALKS];
};

/* If false, nothing was copied, and the caller must take its usual way. */
bool xenio_copy_to_guest(void *to, const void *from, unsigned int len);
bool xenio_copy_from_guest(void *to, const void *from, unsigned int len);

/* The p2m's write lock has just been taken. */
#define xenio_p2m_locked(p2m) (ACCESS_ONCE((p2m)->xenio_epoch)++)

#else /* !CONFIG_XENIO */

#define xenio_copy_to_guest(to, from, len) false
#define xenio_copy_from_guest(to, from, len) false
#define xenio_p2m_locked(p2m) ((void)(p2m))

#endif /* CONFIG_XENIO */

#endif /* __XEN_XENIO_WALKS_H__ */
