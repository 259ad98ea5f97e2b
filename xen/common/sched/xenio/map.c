/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The core map: where each vCPU is, in pages that dom0 maps. The layout is in
 * public/xenio-map.h.
 *
 * Xen never reads those pages, as a PVH dom0's mapping of them is writable.
 *
 * A row's word has two halves. Its state is written under the unit's scheduler
 * lock, and its name under map_lock, which also guards the index and `taken`.
 * So a dying domain's rows lose their names without a scheduler lock, and a
 * late change of state cannot bring them back. They stay taken until the domain
 * is freed. map_lock nests inside the domctl lock, and nothing inside it.
 */

#include <xen/init.h>
#include <xen/mm.h>
#include <xen/param.h>

#include "xenio.h"

#define MIN_ROWS    2
#define MAX_ROWS    65536

static unsigned int __initdata opt_rows = 8192;
integer_param("map-rows", opt_rows);

/* A line each, so that no two CPUs write to one. */
struct row {
    union xenio_map_row row;
} __aligned(64);

static struct map {
    struct xenio_map_header header;
    uint16_t index[DOMID_FIRST_RESERVED] __aligned(64);
    struct row rows[];
} *__ro_after_init map;

struct xenio_map_info xenio_map_info;
static unsigned long *__ro_after_init taken;
static DEFINE_SPINLOCK(map_lock);

/* A word's halves. */
#define STATE(row)  (((uint32_t *)&(row)->word)[0])
#define NAME(row)   (((uint32_t *)&(row)->word)[1])

static void publish(const struct xenio_vcpu *xv)
{
    write_atomic(&STATE(xv->row), STATE(&xv->shadow));
}

static void name_row(union xenio_map_row *row, domid_t domid, unsigned int vcpu)
{
    union xenio_map_row name = { .f.domid = domid, .f.vcpu = vcpu };

    write_atomic(&NAME(row), NAME(&name));
}

void xenio_map_runs(struct xenio_vcpu *xv)
{
    xv->shadow.f.flags &= ~XENIO_ROW_BY_NIC;
    xv->shadow.f.flags |= XENIO_ROW_RUNNING;
    publish(xv);
}

void xenio_map_stops(struct xenio_vcpu *xv)
{
    xv->shadow.f.flags &= ~XENIO_ROW_RUNNING;
    publish(xv);
}

void xenio_map_moved(const struct vcpu *v)
{
    struct xenio_vcpu *xv;

    if ( is_idle_vcpu(v) )
        return;

    xv = xenio_vcpu(v);
    xv->shadow.f.cpu = v->processor;
    xv->shadow.f.llc = xenio_cpu_llc(v->processor);
    xv->shadow.f.flags &= ~XENIO_ROW_BY_NIC;
    xv->shadow.f.flags |= XENIO_ROW_VALID;
    publish(xv);
}

void xenio_map_flag(struct xenio_vcpu *xv, unsigned int flag, bool set)
{
    if ( set )
        xv->shadow.f.flags |= flag;
    else
        xv->shadow.f.flags &= ~flag;
    publish(xv);
}

/* The first of so many free rows together, or 0. */
static unsigned int find_rows(unsigned int count)
{
    unsigned int first, end = 0, size = xenio_map_info.rows;

    while ( (first = find_next_zero_bit(taken, size, end)) < size )
    {
        end = find_next_bit(taken, size, first);
        if ( end - first >= count )
            return first;
    }

    return 0;
}

static void count_left_out(int change)
{
    xenio_map_info.left_out += change;
    if ( map )
        write_atomic(&map->header.left_out, xenio_map_info.left_out);
}

/* A domain that does not fit runs all the same, and writes to its shadows. */
void xenio_map_add(struct domain *d)
{
    struct xenio_domain *xd = d->xenio;
    unsigned int i, first;

    for ( i = 0; i < xd->nr_vcpus; i++ )
        xd->vcpu[i].row = &xd->vcpu[i].shadow;

    spin_lock(&map_lock);

    xd->listed = true;
    xd->first_row = first = find_rows(xd->nr_vcpus);
    if ( first )
    {
        bitmap_set(taken, first, xd->nr_vcpus);
        for ( i = 0; i < xd->nr_vcpus; i++ )
        {
            xd->vcpu[i].row = &map->rows[first + i].row;
            name_row(xd->vcpu[i].row, d->domain_id, i);
        }
        write_atomic(&map->index[d->domain_id], first);
    }
    else
        count_left_out(1);

    spin_unlock(&map_lock);

    if ( !first )
        printk(XENLOG_WARNING "xenio: the core map is full, so %pd will not be "
               "steered; boot with map-rows= above %u\n", d,
               xenio_map_info.rows);
}

void xenio_domain_dying(struct domain *d)
{
    struct xenio_domain *xd = d->xenio;
    unsigned int i;

    spin_lock(&map_lock);

    if ( xd->listed && xd->first_row )
    {
        write_atomic(&map->index[d->domain_id], 0);
        for ( i = 0; i < xd->nr_vcpus; i++ )
            name_row(xd->vcpu[i].row, DOMID_INVALID, 0);
    }
    else if ( xd->listed )
        count_left_out(-1);
    xd->listed = false;

    spin_unlock(&map_lock);
}

/* The domain has no vCPUs left. */
void xenio_map_remove(struct domain *d)
{
    const struct xenio_domain *xd = d->xenio;
    unsigned int i;

    /* One whose creation failed was never killed. */
    xenio_domain_dying(d);

    if ( !xd->first_row )
        return;

    spin_lock(&map_lock);
    for ( i = 0; i < xd->nr_vcpus; i++ )
        write_atomic(&xd->vcpu[i].row->word, 0);
    bitmap_clear(taken, xd->first_row, xd->nr_vcpus);
    spin_unlock(&map_lock);
}

static int __init cf_check map_init(void)
{
    unsigned int i, rows = min(max(opt_rows, MIN_ROWS + 0U), MAX_ROWS + 0U);
    unsigned int frames = PFN_UP(offsetof(struct map, rows[rows]));

    BUILD_BUG_ON(NR_CPUS > 0x10000 || XENIO_MAX_LLCS > 0x100);
    BUILD_BUG_ON(offsetof(union xenio_map_row, f.vcpu) != sizeof(uint32_t));

    if ( rows != opt_rows )
        printk(XENLOG_WARNING "xenio: map-rows must be from %u to %u; using "
               "%u\n", MIN_ROWS, MAX_ROWS, rows);

    taken = xzalloc_array(unsigned long, BITS_TO_LONGS(rows));
    if ( !taken ||
         !(map = alloc_xenheap_pages(get_order_from_pages(frames), 0)) )
    {
        printk(XENLOG_ERR "xenio: no memory for the core map\n");
        XFREE(taken);
        return -ENOMEM;
    }

    memset(map, 0, frames * PAGE_SIZE);
    map->header = (struct xenio_map_header){
        .magic = XENIO_MAP_MAGIC,
        .version = XENIO_MAP_VERSION,
        .index_offset = offsetof(struct map, index),
        .nr_domids = ARRAY_SIZE(map->index),
        .rows_offset = offsetof(struct map, rows),
        .row_size = sizeof(struct row),
        .nr_rows = rows,
    };
    /* In the index, 0 is none. */
    __set_bit(0, taken);

    xenio_map_info.mfn = virt_to_mfn(map);
    xenio_map_info.frames = frames;
    xenio_map_info.rows = rows;
    for ( i = 0; i < frames; i++ )
        share_xen_page_with_privileged_guests(virt_to_page(map) + i, SHARE_ro);

    return 0;
}
__initcall(map_init);
