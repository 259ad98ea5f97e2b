/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What xenio is doing: tables under /xenio in hypfs, and in the 'r' key's dump.
 *
 * A table is a line of column names and then a line a row, with tabs between
 * the columns and '-' for none. Columns may be added within a version.
 */

#include <xen/err.h>
#include <xen/guest_access.h>
#include <xen/hypfs.h>
#include <xen/init.h>
#include <xen/softirq.h>
#include <xen/xenio/prof.h>
#include <xen/xenio/shortcuts.h>
#include <xen/xenio/verdict.h>

#include "xenio.h"

#define FORMAT_VERSION  "1"

struct xenio_shortcuts xenio_shortcuts[NR_CPUS];

#define REFUSED(why) \
    [XENIO_COUNT_refused + XENIO_REFUSED_##why - 1] = "refused_" #why

static const char *const counter_names[XENIO_NR_COUNTERS] = {
    [XENIO_COUNT_periods] = "periods",
    [XENIO_COUNT_periods_saturated] = "periods_saturated",
    [XENIO_COUNT_steps] = "steps",
    [XENIO_COUNT_long_steps] = "long_steps",
    [XENIO_COUNT_homes] = "homes",
    [XENIO_COUNT_moves] = "moves",
    [XENIO_COUNT_spills] = "spills",
    [XENIO_COUNT_returns] = "returns",
    [XENIO_COUNT_irqs_stayed] = "irqs_stayed",
    [XENIO_COUNT_wake_hints] = "wake_hints",
    [XENIO_COUNT_wake_hints_refused] = "wake_hints_refused",
    [XENIO_COUNT_credit_lent] = "credit_lent",
    [XENIO_COUNT_weight_lent] = "weight_lent",
    [XENIO_COUNT_boosts_kept] = "boosts_kept",
    [XENIO_COUNT_activations] = "activations",
    REFUSED(off),
    REFUSED(affinity),
    REFUSED(followers),
    REFUSED(capacity),
};

/* Text for hypfs. Where a pointer to one is NULL, the text is for the console. */
struct text {
    char *data;
    unsigned int length, size;
    bool failed;
};

static void __attribute__((format(printf, 2, 3)))
put(struct text *text, const char *fmt, ...)
{
    char piece[160];
    unsigned int length;
    va_list args;

    va_start(args, fmt);
    length = vscnprintf(piece, sizeof(piece), fmt, args);
    va_end(args);

    if ( !text )
    {
        printk("%s", piece);
        return;
    }

    if ( !text->failed && text->length + length >= text->size )
    {
        unsigned int size = 2 * text->size + 2 * sizeof(piece);
        char *data = _xrealloc(text->data, size, 1);

        text->failed = !data;
        if ( data )
        {
            text->data = data;
            text->size = size;
        }
    }

    if ( !text->failed )
    {
        memcpy(text->data + text->length, piece, length + 1);
        text->length += length;
    }
}

static void put_optional(struct text *text, bool present, unsigned int value)
{
    if ( present )
        put(text, "\t%u", value);
    else
        put(text, "\t-");
}

static void cf_check show_version(struct text *text)
{
    put(text, FORMAT_VERSION);
}

static void cf_check show_refusal(struct text *text)
{
    put(text, "%s", xenio_refusal);
}

static void cf_check show_llc_source(struct text *text)
{
    put(text, "%s", xenio_llc_source());
}

static void cf_check show_llcs(struct text *text)
{
    unsigned int llc, cpu;

    put(text, "llc\tcpus\n");
    for ( llc = 0; llc < xenio_nr_llcs(); llc++ )
    {
        const char *separator = "";

        put(text, "%u\t", llc);
        for_each_cpu ( cpu, xenio_llc_cpus(llc) )
            if ( cpu_online(cpu) )
            {
                put(text, "%s%u", separator, cpu);
                separator = ",";
            }
        put(text, "%s\n", *separator ? "" : "-");
    }
}

static void cf_check show_map(struct text *text)
{
    put(text, "version\tmfn\tframes\trows\tleft_out\n%u\t%lu\t%u\t%u\t%u\n",
        XENIO_MAP_VERSION, xenio_map_info.mfn, xenio_map_info.frames,
        xenio_map_info.rows, ACCESS_ONCE(xenio_map_info.left_out));
}

static void cf_check show_pools(struct text *text)
{
    struct cpupool *c;
    unsigned int id;

    put(text, "pool\tscheduler\tactive\treason\n");
    for ( id = 0; (c = xenio_get_next_pool(id)) != NULL; )
    {
        const char *obstacle = xenio_pool_obstacle(c);

        put(text, "%u\t%s\t%d\t%s\n", c->cpupool_id, c->sched->opt_name,
            !obstacle, obstacle ?: "-");
        id = c->cpupool_id + 1;
        cpupool_put(c);
    }
}

#define PUT_SUM(text, prefix, cpus, field) ({                                 \
    unsigned long sum_ = 0;                                                   \
    unsigned int cpu_;                                                        \
                                                                              \
    for ( cpu_ = 0; cpu_ < nr_cpu_ids; cpu_++ )                               \
        sum_ += ACCESS_ONCE((cpus)[cpu_].field);                              \
    put(text, prefix #field "\t%lu\n", sum_);                                 \
})

static void cf_check show_counters(struct text *text)
{
    unsigned int i;

    put(text, "name\tvalue\n");
    put(text, "pairs\t%u\n", xenio_pairs());
    for ( i = 0; i < XENIO_NR_COUNTERS; i++ )
        put(text, "%s\t%lu\n", counter_names[i], xenio_total(i));

    PUT_SUM(text, "", xenio_shortcuts, flushes_skipped);
    PUT_SUM(text, "", xenio_shortcuts, fast_rdtscs);
    PUT_SUM(text, "", xenio_shortcuts, walks_saved);
    PUT_SUM(text, "", xenio_shortcuts, halts);
    PUT_SUM(text, "", xenio_shortcuts, halts_resumed);
    PUT_SUM(text, "prof_", xenio_prof_cpus, due);
    PUT_SUM(text, "prof_", xenio_prof_cpus, idle);
    PUT_SUM(text, "prof_", xenio_prof_cpus, others);
    PUT_SUM(text, "prof_", xenio_prof_cpus, abandoned);
}

static void cf_check show_domains(struct text *text)
{
    const struct domain *d;

    put(text, "domid\tcosched\tsteal\n");

    rcu_read_lock(&domlist_read_lock);
    for_each_domain ( d )
        if ( !d->is_dying )
            put(text, "%u\t%s\t%s\n", d->domain_id,
                xenio_choice_names[d->xenio->choice[XENIO_cosched]],
                xenio_choice_names[d->xenio->choice[XENIO_steal]]);
    rcu_read_unlock(&domlist_read_lock);
}

static void put_vcpu(struct text *text, uint32_t key)
{
    put_optional(text, key, XENIO_KEY_DOMID(key));
    put_optional(text, key, XENIO_KEY_VCPU(key));
}

static const char *refusal_name(enum xenio_refusal why)
{
    if ( why == XENIO_REFUSED_none )
        return "-";

    return counter_names[XENIO_COUNT_refused + why - 1] + strlen("refused_");
}

static void show_vcpu(struct text *text, const struct vcpu *v)
{
    const struct xenio_vcpu *xv = xenio_vcpu(v);
    const struct xenio_node *node = &xv->node;
    unsigned int cpu = ACCESS_ONCE(v->processor), home = ACCESS_ONCE(xv->home);
    bool io = ACCESS_ONCE(node->io.on);
    s_time_t now = NOW(), queued, capped;

    put(text, "%u\t%u\t%u\t%u\t%d\t%d\t%d", v->domain->domain_id, v->vcpu_id,
        cpu, xenio_cpu_llc(cpu), v->is_running && !xenio_halted(v), io,
        io && (node->backend || !node->frontend));
    put_optional(text, home != XENIO_NO_LLC, home);
    put_vcpu(text, ACCESS_ONCE(node->peer));
    put(text, "\t%lu\t%lu\t%"PRI_stime"\t%"PRI_stime, xv->lent, xv->borrowed,
        xenio_runstate_time(v, RUNSTATE_running, now),
        xenio_runstate_time(v, RUNSTATE_runnable, now));
    xenio_wait_times(v, &queued, &capped);
    put(text, "\t%"PRI_stime"\t%"PRI_stime, queued, capped);
    put_vcpu(text, ACCESS_ONCE(node->server));
    put(text, "\t%s\n", refusal_name(ACCESS_ONCE(node->refusal)));
}

static void cf_check show_vcpus(struct text *text)
{
    const struct domain *d;
    const struct vcpu *v;

    put(text, "domid\tvcpu\tcpu\tllc\trunning\tio\tbackend\thome\tpeer_domid\t"
        "peer_vcpu\tlent\tborrowed\trunning_ns\trunnable_ns\t");
    put(text, "queued_ns\tcapped_ns\tserver_domid\tserver_vcpu\trefused\n");

    rcu_read_lock(&domlist_read_lock);
    for_each_domain ( d )
        for_each_vcpu ( d, v )
        {
            /* The console is slow, so it gets only the vCPUs that do I/O. */
            if ( d->is_dying || (!text && !xenio_vcpu(v)->node.io.on) )
                continue;

            show_vcpu(text, v);
            if ( !text )
                process_pending_softirqs();
        }
    rcu_read_unlock(&domlist_read_lock);
}

void xenio_dump(void)
{
    printk("xenio: cosched=%s steal=%s boost=%s\n",
           xenio_params.enabled[XENIO_cosched] ? "on" : "off",
           xenio_params.enabled[XENIO_steal] ? "on" : "off",
           xenio_params.enabled[XENIO_boost] ? "on" : "off");
    show_llcs(NULL);
    show_pools(NULL);
    show_counters(NULL);
    show_vcpus(NULL);
}

/* A leaf is written out when hypfs enters it, so its size and text agree. */
struct leaf {
    struct hypfs_entry_leaf hypfs;
    void (*show)(struct text *text);
};

static void cf_check leaf_exit(const struct hypfs_entry *entry)
{
    const struct text *text = hypfs_get_dyndata();

    xfree(text->data);
    hypfs_free_dyndata();
}

static const struct hypfs_entry *cf_check leaf_enter(
    const struct hypfs_entry *entry)
{
    struct text *text = hypfs_alloc_dyndata(struct text);

    if ( !text )
        return ERR_PTR(-ENOMEM);

    container_of(entry, const struct leaf, hypfs.e)->show(text);
    if ( text->failed )
    {
        leaf_exit(entry);
        return ERR_PTR(-ENOMEM);
    }

    return entry;
}

static unsigned int cf_check leaf_getsize(const struct hypfs_entry *entry)
{
    const struct text *text = hypfs_get_dyndata();

    return text->length + 1;
}

static int cf_check leaf_read(const struct hypfs_entry *entry,
                              XEN_GUEST_HANDLE_PARAM(void) uaddr)
{
    const struct text *text = hypfs_get_dyndata();

    return copy_to_guest(uaddr, text->data, text->length + 1) ? -EFAULT : 0;
}

static const struct hypfs_funcs leaf_funcs = {
    .enter = leaf_enter,
    .exit = leaf_exit,
    .read = leaf_read,
    .write = hypfs_write_deny,
    .getsize = leaf_getsize,
    .findentry = hypfs_leaf_findentry,
};

#define LEAF(nam, fn) {                             \
        .hypfs.e.type = XEN_HYPFS_TYPE_STRING,      \
        .hypfs.e.encoding = XEN_HYPFS_ENC_PLAIN,    \
        .hypfs.e.name = (nam),                      \
        .hypfs.e.funcs = &leaf_funcs,               \
        /* Never read, but hypfs wants a leaf to have some. */ \
        .hypfs.u.content = "",                      \
        .show = (fn),                               \
    }

static struct leaf __read_mostly leaves[] = {
    LEAF("counters", show_counters),
    LEAF("domains", show_domains),
    LEAF("llc-source", show_llc_source),
    LEAF("llcs", show_llcs),
    LEAF("map", show_map),
    LEAF("pools", show_pools),
    LEAF("refusal", show_refusal),
    LEAF("vcpus", show_vcpus),
    LEAF("version", show_version),
};

static HYPFS_DIR_INIT(directory, "xenio");
static HYPFS_STRING_INIT(built_off, "built-off");

static int __init cf_check status_init(void)
{
    unsigned int i;

    hypfs_add_dir(&hypfs_root, &directory, true);
    for ( i = 0; i < ARRAY_SIZE(leaves); i++ )
        hypfs_add_leaf(&directory, &leaves[i].hypfs, true);

    hypfs_string_set_reference(&built_off, XENIO_BUILT_OFF);
    hypfs_add_leaf(&directory, &built_off, true);

    return 0;
}
__initcall(status_init);
