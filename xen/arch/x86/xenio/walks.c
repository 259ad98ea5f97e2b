/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeping the walks of an HVM vCPU's page tables.
 *
 * Xen walks them for each hypercall's argument, and three times for each update
 * of a runstate area. Each level costs a look-up in the p2m, and the addresses
 * are nearly always the same few.
 *
 * A walk's result follows from the control registers, the entries that it read,
 * and the p2m. So guest_walk_tables() decides once, and its answer serves while
 * all of those are unchanged, which each use checks. Nothing depends on the
 * guest flushing its TLB, and no page is held between uses.
 *
 * Only plain cases are kept: a supervisor's page of ordinary RAM, in long mode,
 * under HAP. Access to a user's page also depends on RFLAGS and PKRU. If the
 * guest later moves an emulated device over such a page, the copy still goes to
 * its RAM, where Xen's own would fail.
 *
 * Locking: the p2m cannot change without its write lock, and taking that starts
 * a new epoch. Under the read lock and in the same epoch, the frames of a kept
 * walk are still the guest's, so they can be read without a reference.
 */

#define GUEST_PAGING_LEVELS 4

#include <xen/domain_page.h>
#include <xen/nospec.h>
#include <xen/param.h>
#include <xen/sched.h>
#include <xen/xenio/shortcuts.h>
#include <xen/xenio/verdict.h>
#include <xen/xenio/walks.h>

#include <asm/hvm/nestedhvm.h>
#include <asm/p2m.h>
#include <asm/paging.h>

#include <asm/guest_pt.h> /* It redefines some of those. */

#include "../mm/mm-locks.h"

static bool __read_mostly opt_keep_walks = XENIO_BUILT_KEEP_WALKS;
#if XENIO_BUILT_KEEP_WALKS /* Otherwise params.c answers to the name. */
boolean_runtime_param("keep-walks", opt_keep_walks);
#endif

static bool is_plain(const struct vcpu *v, unsigned long addr, unsigned int len)
{
    const struct domain *d = v->domain;

    /* A supervisor's pages are in the top half, as a rule. */
    return ACCESS_ONCE(opt_keep_walks) && (long)addr < 0 &&
           len && len <= PAGE_SIZE - PAGE_OFFSET(addr) &&
           hap_enabled(d) && !nestedhvm_enabled(d) && !v->arch.vm_event &&
           hvm_long_mode_active(v) && !hvm_pks_enabled(v) &&
           !p2m_locked_by_me(p2m_get_hostp2m(d));
}

static bool step_holds(const struct xenio_walk_step *step)
{
    const void *table = map_domain_page(maddr_to_mfn(step->maddr));
    const uint64_t *entry = table + PAGE_OFFSET(step->maddr);
    bool same = ACCESS_ONCE(*entry) == step->entry;

    unmap_domain_page(table);

    return same;
}

/* Take a reference to the walk's page, if a new walk would end there too. */
static bool get_if_valid(const struct vcpu *v, const struct xenio_walk *walk,
                         bool write)
{
    const struct hvm_vcpu *hvm = &v->arch.hvm;
    struct p2m_domain *p2m = p2m_get_hostp2m(v->domain);
    unsigned int i = 0;
    bool valid = false;

    if ( write > walk->write || walk->cr3 != hvm->guest_cr[3] ||
         walk->cr0 != hvm->guest_cr[0] || walk->cr4 != hvm->guest_cr[4] ||
         walk->efer != hvm->guest_efer )
        return false;

    p2m_read_lock(p2m);

    /* Nor may a frame that has left the guest be read speculatively. */
    if ( evaluate_nospec(walk->p2m_epoch == p2m->xenio_epoch) )
    {
        while ( i < walk->levels &&
                step_holds(&array_access_nospec(walk->steps, i)) )
            i++;
        valid = i == walk->levels && get_page(walk->page, v->domain);
    }

    p2m_read_unlock(p2m);

    return valid;
}

/* As __hvm_copy() would write to it: in RAM, and not shared or paged out. */
static struct page_info *get_plain_page(struct p2m_domain *p2m, gfn_t gfn)
{
    p2m_type_t type;
    struct page_info *page = p2m_get_page_from_gfn(p2m, gfn, &type, NULL, 0);

    if ( page && type != p2m_ram_rw && type != p2m_ram_logdirty )
    {
        put_page(page);
        page = NULL;
    }

    return page;
}

static void add_step(struct xenio_walk *walk, mfn_t table, unsigned int index,
                     uint64_t entry)
{
    if ( !mfn_eq(table, INVALID_MFN) )
        walk->steps[walk->levels++] = (struct xenio_walk_step){
            .maddr = mfn_to_maddr(table) + index * sizeof(entry),
            .entry = entry,
        };
}

static bool walk_tables(const struct vcpu *v, struct p2m_domain *p2m,
                        struct xenio_walk *walk)
{
    gfn_t top_gfn = gaddr_to_gfn(walk->cr3);
    struct page_info *top = get_plain_page(p2m, top_gfn);
    uint64_t user = _PAGE_USER;
    unsigned int i;
    walk_t gw;
    void *map;
    bool ok;

    if ( !top )
        return false;

    map = __map_domain_page(top);
    ok = guest_walk_tables(v, p2m, walk->va, &gw,
                           walk->write ? PFEC_write_access : 0,
                           top_gfn, page_to_mfn(top), map);
    unmap_domain_page(map);
    put_page(top);
    if ( !ok )
        return false;

    /* These have the Accessed and Dirty bits that the walk set. */
    add_step(walk, gw.l4mfn, guest_l4_table_offset(gw.va), gw.l4e.l4);
    add_step(walk, gw.l3mfn, guest_l3_table_offset(gw.va), gw.l3e.l3);
    add_step(walk, gw.l2mfn, guest_l2_table_offset(gw.va), gw.l2e.l2);
    add_step(walk, gw.l1mfn, guest_l1_table_offset(gw.va), gw.l1e.l1);
    walk->gfn = gfn_x(guest_walk_to_gfn(&gw));

    for ( i = 0; i < walk->levels; i++ )
        user &= walk->steps[i].entry;

    return !user;
}

/* Make a new walk, and take a reference to its page. */
static bool get_anew(const struct vcpu *v, struct xenio_walk *kept,
                     unsigned long va, bool write)
{
    const struct hvm_vcpu *hvm = &v->arch.hvm;
    struct p2m_domain *p2m = p2m_get_hostp2m(v->domain);
    /* Not in place: if the walk sleeps, the context switch makes walks too. */
    struct xenio_walk walk = {
        .va = va,
        .cr0 = hvm->guest_cr[0],
        .cr3 = hvm->guest_cr[3],
        .cr4 = hvm->guest_cr[4],
        .efer = hvm->guest_efer,
        .p2m_epoch = ACCESS_ONCE(p2m->xenio_epoch),
        .write = write,
    };

    /* The look-ups wait for whoever began that epoch. */
    smp_rmb();

    if ( !walk_tables(v, p2m, &walk) ||
         hvm_mmio_internal(pfn_to_paddr(walk.gfn)) ||
         !(walk.page = get_plain_page(p2m, _gfn(walk.gfn))) )
        return false;

    *kept = walk;

    return true;
}

/* Returns a walk to the address, with a reference to its page, or NULL. */
static const struct xenio_walk *get_walk(unsigned long addr, unsigned int len,
                                         bool write)
{
    struct vcpu *curr = current;
    struct xenio_walks *walks = &curr->arch.hvm.xenio_walks;
    unsigned long va = addr & PAGE_MASK;
    struct xenio_walk *walk;

    if ( !is_plain(curr, addr, len) )
        return NULL;

    for ( walk = walks->kept; walk < walks->kept + XENIO_WALKS; walk++ )
        if ( walk->va == va )
            break;

    if ( walk == walks->kept + XENIO_WALKS )
        walk = &walks->kept[walks->oldest++ % XENIO_WALKS];
    else if ( evaluate_nospec(get_if_valid(curr, walk, write)) )
    {
        xenio_count_shortcut(walks_saved);
        return walk;
    }

    return get_anew(curr, walk, va, write) ? walk : NULL;
}

bool xenio_copy_to_guest(void *to, const void *from, unsigned int len)
{
    const struct xenio_walk *walk = get_walk((unsigned long)to, len, true);
    void *map;

    if ( !walk )
        return false;

    map = __map_domain_page(walk->page);
    memcpy(map + PAGE_OFFSET(to), from, len);
    paging_mark_pfn_dirty(current->domain, _pfn(walk->gfn));
    unmap_domain_page(map);
    put_page(walk->page);

    return true;
}

bool xenio_copy_from_guest(void *to, const void *from, unsigned int len)
{
    const struct xenio_walk *walk = get_walk((unsigned long)from, len, false);
    const void *map;

    if ( !walk )
        return false;

    map = __map_domain_page(walk->page);
    memcpy(to, map + PAGE_OFFSET(from), len);
    unmap_domain_page(map);
    put_page(walk->page);

    return true;
}
