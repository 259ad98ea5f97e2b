/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The table of last-level caches.  Xen records sockets and cores, but not
 * which CPUs share a cache, and a chiplet processor has several to a socket.
 *
 * Each CPU enters itself, as CPUID answers only for the CPU that asks.
 *
 * There is no lock.  CPUs start one at a time, under cpu_add_remove_lock, so
 * there is one writer.  The table only grows, and is published in the order
 * mask, count, CPU's index: whatever a reader finds leads to a finished entry.
 */

#include <xen/bug.h>
#include <xen/cache.h>
#include <xen/cpu.h>
#include <xen/init.h>
#include <xen/lib.h>
#include <xen/param.h>
#include <xen/xenio/llc.h>

#include <asm/atomic.h>
#include <asm/msr.h>
#include <asm/processor.h>

#include "llc-private.h"

#define LEAF_INTEL_CACHES 4
#define LEAF_AMD_CACHES   0x8000001d
#define LEAF_AMD_TOPOLOGY 0x8000001e
#define MSR_AMD_NODE_ID   0xc001100c

#define OPTION "xenio-llc"

/* Not per-CPU data, which is freed when a CPU goes offline. */
static uint8_t __read_mostly cpu_llc[NR_CPUS];

/* CPU 0 is in LLC 0 from the start.  The extra mask stays empty. */
static unsigned int __read_mostly nr_llcs = 1;
static cpumask_t __read_mostly llc_cpus[XENIO_MAX_LLCS + 1] = { { { 1 } } };
static unsigned int __read_mostly sources; /* a bit for each llc_source used */

/* For the writer alone. */
static struct llc_key keys[XENIO_MAX_LLCS];
static unsigned int nr_keys;
static cpumask_t seen;

static enum llc_source __ro_after_init opt_source = LLC_CPUID;
static uint8_t __ro_after_init opt_group[NR_CPUS];

/* Xen silently cuts an option off where it would fill this. */
static char __initdata opt_text[MAX_PARAM_SIZE - sizeof(OPTION)];
static bool __initdata opt_given;

/* Only keep the text: the number of CPUs is not known yet. */
static int __init cf_check keep_option(const char *s)
{
    strlcpy(opt_text, s, sizeof(opt_text));
    opt_given = true;

    return 0;
}
custom_param(OPTION, keep_option);

unsigned int xenio_cpu_llc(unsigned int cpu)
{
    ASSERT(cpu < NR_CPUS);

    return read_atomic(&cpu_llc[cpu]);
}

unsigned int xenio_nr_llcs(void)
{
    return read_atomic(&nr_llcs);
}

const cpumask_t *xenio_llc_cpus(unsigned int llc)
{
    return &llc_cpus[llc < XENIO_MAX_LLCS ? llc : XENIO_MAX_LLCS];
}

const char *xenio_llc_source(void)
{
    switch ( read_atomic(&sources) )
    {
    case 0:
    case 1U << LLC_SOCKET:
        return "socket";

    case 1U << LLC_CPUID:
        return "cpuid";

    case 1U << LLC_LIST:
        return "list";
    }

    return "mixed";
}

/* Describe the CPU that this runs on. */
static struct llc_cpu probe(const struct cpuinfo_x86 *c)
{
    struct llc_cpu cpu = {
        .amd = c->x86_vendor & (X86_VENDOR_AMD | X86_VENDOR_HYGON),
        .virtualised = cpu_has(c, X86_FEATURE_HYPERVISOR),
        .family = c->x86,
        .model = c->x86_model,
        .apicid = c->apicid,
        .socket = c->phys_proc_id,
        .node = LLC_NO_NODE,
    };
    unsigned int i, leaf = 0, unused;
    uint64_t msr;

    if ( !cpu.amd )
    {
        if ( c->cpuid_level >= LEAF_INTEL_CACHES )
            leaf = LEAF_INTEL_CACHES;
    }
    else if ( cpu_has(c, X86_FEATURE_TOPOEXT) &&
              c->extended_cpuid_level >= LEAF_AMD_TOPOLOGY )
    {
        leaf = LEAF_AMD_CACHES;
        cpu.node = cpuid_ecx(LEAF_AMD_TOPOLOGY) & 0xff;
    }
    else if ( cpu_has(c, X86_FEATURE_NODEID_MSR) &&
              !rdmsr_safe(MSR_AMD_NODE_ID, msr) )
        cpu.node = msr & 7;

    for ( i = 0; leaf && i < LLC_MAX_CACHES; i++ )
        cpuid_count(leaf, i, &cpu.caches[i], &unused, &unused, &unused);

    return cpu;
}

static struct llc_key identify(unsigned int cpu)
{
    struct llc_cpu facts;

    if ( opt_source == LLC_LIST && opt_group[cpu] )
        return (struct llc_key){ .source = LLC_LIST, .id = opt_group[cpu] };

    if ( opt_source == LLC_SOCKET )
        return (struct llc_key){
            .source = LLC_SOCKET,
            .socket = cpu_to_socket(cpu),
        };

    facts = probe(&cpu_data[cpu]);

    return xenio_llc_decode(&facts);
}

/*
 * The table is full.  Merging caches costs locality and nothing else, so join
 * the last LLC of the same socket, or failing that the very last.
 */
static unsigned int merge_target(const struct llc_key *key)
{
    unsigned int llc = XENIO_MAX_LLCS;

    printk_once(XENLOG_WARNING
                "xenio: more than %u LLCs; the rest are merged with others\n",
                XENIO_MAX_LLCS);

    while ( llc-- )
        if ( keys[llc].socket == key->socket )
            return llc;

    return XENIO_MAX_LLCS - 1;
}

static unsigned int index_of(const struct llc_key *key)
{
    unsigned int llc;

    for ( llc = 0; llc < nr_keys; llc++ )
        if ( keys[llc].source == key->source &&
             keys[llc].socket == key->socket &&
             keys[llc].level == key->level && keys[llc].id == key->id )
            return llc;

    if ( nr_keys == XENIO_MAX_LLCS )
        return merge_target(key);

    keys[nr_keys] = *key;

    return nr_keys++;
}

static void add_this_cpu(unsigned int cpu)
{
    struct llc_key key;
    unsigned int llc;

    if ( cpumask_test_and_set_cpu(cpu, &seen) )
        return;

    key = identify(cpu);
    llc = index_of(&key);
    write_atomic(&sources, sources | (1U << key.source));

    cpumask_set_cpu(cpu, &llc_cpus[llc]);
    smp_wmb();
    write_atomic(&nr_llcs, nr_keys);
    smp_wmb();
    write_atomic(&cpu_llc[cpu], llc);
}

static int cf_check cpu_callback(
    struct notifier_block *nfb, unsigned long action, void *hcpu)
{
    if ( action == CPU_STARTING )
        add_this_cpu((unsigned long)hcpu);

    return NOTIFY_DONE;
}

static struct notifier_block cpu_nfb = {
    .notifier_call = cpu_callback,
    .priority = 100, /* so that other notifiers may ask about the new CPU */
};

static void __init apply_option(void)
{
    const char *error = "it is too long";

    if ( strlen(opt_text) < sizeof(opt_text) - 1 )
        error = xenio_llc_parse(opt_text, nr_cpu_ids, &opt_source, opt_group);

    if ( error )
        printk(XENLOG_WARNING "xenio: ignoring " OPTION "=%s: %s\n",
               opt_text, error);
}

static int __init cf_check llc_init(void)
{
    if ( opt_given )
        apply_option();

    add_this_cpu(0);
    register_cpu_notifier(&cpu_nfb);

    return 0;
}
presmp_initcall(llc_init);

/* The lists take the form that the option accepts. */
static int __init cf_check llc_report(void)
{
    unsigned int llc;

    printk("xenio: %u LLC%s (%s):", nr_llcs, nr_llcs == 1 ? "" : "s",
           xenio_llc_source());
    for ( llc = 0; llc < nr_llcs; llc++ )
        printk("%c%*pbl", llc ? ':' : ' ', CPUMASK_PR(&llc_cpus[llc]));
    printk("\n");

    return 0;
}
__initcall(llc_report);
