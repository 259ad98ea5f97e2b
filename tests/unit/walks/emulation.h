/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of Xen as walks.c uses.  guest.c has the other half. */

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t paddr_t, mfn_t, gfn_t;

#define CONFIG_XENIO
#define XENIO_BUILT_KEEP_WALKS 1
#include <xen/xenio/walks.h>

#define __read_mostly
#define boolean_runtime_param(name, variable) bool *const the_switch = &variable
#define xenio_count_shortcut(which) (which++)
#define ACCESS_ONCE(x) (x)
#define evaluate_nospec(x) (x)
#define array_access_nospec(array, index) (array)[index]
#define smp_rmb() ((void)0)

#define PAGE_SIZE 4096UL
#define PAGE_MASK (~(PAGE_SIZE - 1))
#define PAGE_OFFSET(p) ((unsigned long)(p) & ~PAGE_MASK)
#define INVALID_MFN (~0UL)
#define _PAGE_USER 4
#define PFEC_write_access 2

#define _gfn(n) (n)
#define _pfn(n) (n)
#define gfn_x(n) (n)
#define mfn_eq(a, b) ((a) == (b))
#define gaddr_to_gfn(a) ((a) / PAGE_SIZE)
#define maddr_to_mfn(a) ((a) / PAGE_SIZE)
#define mfn_to_maddr(n) ((n) * PAGE_SIZE)
#define pfn_to_paddr(n) ((n) * PAGE_SIZE)

struct page_info { bool guests; unsigned int references; };
struct p2m_domain { unsigned long xenio_epoch; bool read_locked; };
struct domain { struct p2m_domain p2m; };
struct hvm_vcpu {
    unsigned long guest_cr[5], guest_efer;
    struct xenio_walks xenio_walks;
};
struct vcpu {
    struct domain *domain;
    struct { struct hvm_vcpu hvm; void *vm_event; } arch;
};
typedef enum { p2m_hole, p2m_ram_rw, p2m_ram_logdirty, p2m_ram_ro } p2m_type_t;
typedef struct {
    unsigned long va;
    union { uint64_t l4, l3, l2, l1; } l4e, l3e, l2e, l1e;
    mfn_t l4mfn, l3mfn, l2mfn, l1mfn;
    gfn_t gfn;
} walk_t;

extern struct vcpu *const current;
extern struct page_info frame_table[];
extern unsigned long walks_saved;

#define hap_enabled(d) true
#define nestedhvm_enabled(d) false
#define hvm_long_mode_active(v) true
#define hvm_pks_enabled(v) false
#define hvm_mmio_internal(gpa) false
#define p2m_get_hostp2m(d) ((struct p2m_domain *)&(d)->p2m)
#define p2m_locked_by_me(p2m) false
#define p2m_read_lock(p2m) ((p2m)->read_locked = true)
#define p2m_read_unlock(p2m) ((p2m)->read_locked = false)
#define page_to_mfn(page) ((mfn_t)((page) - frame_table))
#define __map_domain_page(page) map_domain_page(page_to_mfn(page))
#define unmap_domain_page(p) ((void)(p))
#define guest_walk_to_gfn(gw) ((gw)->gfn)
#define table_offset(va, level) ((va) >> (3 + 9 * (level)) & 511)
#define guest_l4_table_offset(va) table_offset(va, 4)
#define guest_l3_table_offset(va) table_offset(va, 3)
#define guest_l2_table_offset(va) table_offset(va, 2)
#define guest_l1_table_offset(va) table_offset(va, 1)

void *map_domain_page(mfn_t mfn);
bool get_page(struct page_info *page, const struct domain *d);
void put_page(struct page_info *page);
struct page_info *p2m_get_page_from_gfn(struct p2m_domain *p2m, gfn_t gfn,
                                        p2m_type_t *type, void *access, int q);
void paging_mark_pfn_dirty(struct domain *d, gfn_t gfn);
bool guest_walk_tables(const struct vcpu *v, struct p2m_domain *p2m,
                       unsigned long va, walk_t *gw, uint32_t walk,
                       gfn_t top_gfn, mfn_t top_mfn, void *top_map);
