/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A guest that keeps changing its tables, registers and memory, and never
 * flushes. Each copy that walks.c makes must be the one that a new walk gives.
 *
 * Usage: guest SEED on|off.  Prints the copies made, and the walks saved.
 */

#include <stdio.h>
#include <stdlib.h>

#define GFNS    24
#define FRAMES  32
#define TABLES  16 /* The gfns below this are tables, four for each level. */

enum { PRESENT = 1, RW = 2, ACCESSED = 0x20, DIRTY = 0x40, SUPER = 0x80 };
#define NX      (1UL << 63)
/* These stand for the bits of CR0, CR4 and EFER that a walk depends on. */
#define FORBIDS 1

extern bool *const the_switch;

static struct domain domain;
static struct vcpu vcpu = { .domain = &domain };
static struct hvm_vcpu *const hvm = &vcpu.arch.hvm;
static struct { mfn_t mfn; p2m_type_t type; } p2m[GFNS];
static uint64_t memory[FRAMES][512];
static gfn_t marked_dirty;

struct vcpu *const current = &vcpu;
struct page_info frame_table[FRAMES];
unsigned long walks_saved;

void *map_domain_page(mfn_t mfn)
{
    assert(mfn < FRAMES && frame_table[mfn].guests);
    assert(frame_table[mfn].references || domain.p2m.read_locked);

    return memory[mfn];
}

bool get_page(struct page_info *page, const struct domain *d)
{
    page->references += page->guests;

    return page->guests;
}

void put_page(struct page_info *page)
{
    assert(page->references--);
}

struct page_info *p2m_get_page_from_gfn(struct p2m_domain *unused, gfn_t gfn,
                                        p2m_type_t *type, void *access, int q)
{
    assert(!domain.p2m.read_locked);
    *type = gfn < GFNS ? p2m[gfn].type : p2m_hole;
    if ( *type == p2m_hole )
        return NULL;

    get_page(&frame_table[p2m[gfn].mfn], &domain);

    return &frame_table[p2m[gfn].mfn];
}

void paging_mark_pfn_dirty(struct domain *d, gfn_t gfn)
{
    marked_dirty = gfn;
}

/* Unless it may `mark` them, it fails where Accessed or Dirty is yet to be set. */
static bool walk(unsigned long va, bool write, bool mark, walk_t *gw)
{
    uint64_t *entries[] = { &gw->l1e.l1, &gw->l2e.l2, &gw->l3e.l3, &gw->l4e.l4 };
    mfn_t *tables[] = { &gw->l1mfn, &gw->l2mfn, &gw->l3mfn, &gw->l4mfn };
    unsigned int level = 4;
    bool leaf = false;

    *gw = (walk_t){ .va = va, .gfn = gaddr_to_gfn(hvm->guest_cr[3]),
                    .l1mfn = INVALID_MFN, .l2mfn = INVALID_MFN };

    for ( ; !leaf; level-- )
    {
        uint64_t *entry, needed;

        if ( gw->gfn >= GFNS || p2m[gw->gfn].type == p2m_hole )
            return false;

        *tables[level - 1] = p2m[gw->gfn].mfn;
        entry = &memory[p2m[gw->gfn].mfn][table_offset(va, level)];
        leaf = level == 1 || (level < 4 && (*entry & SUPER));
        needed = ACCESSED | (leaf && write ? DIRTY : 0);

        if ( !(*entry & PRESENT) ||
             (write && !(*entry & RW) && (hvm->guest_cr[0] & FORBIDS)) ||
             ((*entry & SUPER) && (hvm->guest_cr[4] & FORBIDS)) ||
             ((*entry & NX) && (hvm->guest_efer & FORBIDS)) ||
             (!mark && (*entry & needed) != needed) )
            return false;

        *entries[level - 1] = *entry |= needed;
        gw->gfn = gaddr_to_gfn(*entry & ~NX);
    }

    return true;
}

bool guest_walk_tables(const struct vcpu *v, struct p2m_domain *unused,
                       unsigned long va, walk_t *gw, uint32_t pfec,
                       gfn_t top_gfn, mfn_t top_mfn, void *top_map)
{
    return walk(va, pfec & PFEC_write_access, true, gw);
}

static bool one_in(unsigned int n)
{
    return !(random() % n);
}

static void change_entry(gfn_t table, unsigned int index)
{
    bool super = table >= 4 && table < 12 && one_in(6);
    gfn_t target = super || table >= 12 ? TABLES + random() % (GFNS - TABLES)
                                        : table / 4 * 4 + 4 + random() % 4;

    memory[p2m[table].mfn][index] =
        target * PAGE_SIZE | (super ? SUPER : 0) | (one_in(20) ? 0 : PRESENT) |
        (one_in(10) ? 0 : RW) | (one_in(2) ? _PAGE_USER : 0) |
        (one_in(10) ? NX : 0);
}

/* The gfn gets another frame, and its old one is no longer the guest's. */
static void change_p2m(gfn_t gfn)
{
    static const p2m_type_t odd[] = { p2m_hole, p2m_ram_logdirty, p2m_ram_ro };
    mfn_t old = p2m[gfn].mfn, new;

    xenio_p2m_locked(&domain.p2m);
    p2m[gfn].type = one_in(8) ? odd[random() % 3] : p2m_ram_rw;
    if ( one_in(2) )
        return;

    while ( frame_table[new = random() % FRAMES].guests )
        continue;

    memcpy(memory[new], memory[old], PAGE_SIZE);
    frame_table[old].guests = false;
    frame_table[new].guests = true;
    p2m[gfn].mfn = new;
}

static void change_something(void)
{
    gfn_t table = random() % TABLES;

    switch ( random() % 8 )
    {
    case 0: hvm->guest_cr[0] ^= FORBIDS; break;
    case 1: hvm->guest_cr[4] ^= FORBIDS; break;
    case 2: hvm->guest_efer ^= FORBIDS; break;
    case 3: hvm->guest_cr[3] = random() % 4 * PAGE_SIZE; break;
    case 4: change_p2m(random() % GFNS); break;
    case 5: memory[p2m[table].mfn][511] &= ~(one_in(2) ? ACCESSED : DIRTY); break;
    default: change_entry(table, 511 - random() % 6 * one_in(2)); break;
    }
}

static bool is_users(const walk_t *gw)
{
    return gw->l4e.l4 & gw->l3e.l3 & _PAGE_USER &&
           (gw->l2mfn == INVALID_MFN || (gw->l2e.l2 & _PAGE_USER)) &&
           (gw->l1mfn == INVALID_MFN || (gw->l1e.l1 & _PAGE_USER));
}

static bool copy(void)
{
    unsigned long offset = one_in(20) ? PAGE_SIZE - 4 : random() % 500 * 8;
    unsigned long va = -(1 + random() % 6 * one_in(2)) * PAGE_SIZE + offset;
    uint64_t word = random();
    bool write = one_in(2);
    walk_t gw;

    marked_dirty = INVALID_MFN;
    if ( !(write ? xenio_copy_to_guest((void *)va, &word, sizeof(word))
                 : xenio_copy_from_guest(&word, (void *)va, sizeof(word))) )
        return false;

    assert(offset + sizeof(word) <= PAGE_SIZE);
    assert(walk(va, write, false, &gw) && !is_users(&gw));
    assert(p2m[gw.gfn].type == p2m_ram_rw ||
           p2m[gw.gfn].type == p2m_ram_logdirty);
    assert(memory[p2m[gw.gfn].mfn][offset / 8] == word);
    assert(marked_dirty == (write ? gw.gfn : INVALID_MFN));

    return true;
}

int main(int argc, char **argv)
{
    unsigned int i, step, copies = 0;

    srandom(atoi(argv[1]));
    *the_switch = !strcmp(argv[2], "on");

    for ( gfn_t gfn = 0; gfn < GFNS; gfn++ )
    {
        p2m[gfn].mfn = gfn;
        p2m[gfn].type = p2m_ram_rw;
        frame_table[gfn].guests = true;
        for ( i = 0; i < 512; i++ )
            if ( gfn < TABLES )
                change_entry(gfn, i);
            else
                memory[gfn][i] = random();
    }

    for ( step = 0; step < 100000; step++ )
    {
        if ( one_in(4) )
            change_something();
        copies += copy();

        assert(!domain.p2m.read_locked);
        for ( i = 0; i < FRAMES; i++ )
            assert(!frame_table[i].references);
    }

    printf("%u %lu\n", copies, walks_saved);

    return 0;
}
