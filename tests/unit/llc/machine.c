/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Boots the real LLC code on a described machine: machine NR_CPUS [OPTION].
 *
 * Each line of input starts a CPU, the first being CPU 0.  Its fields, in hex:
 *   cpu vendor family model features max_leaf max_extended apicid socket node
 * and then eight cache descriptors.  The boot log goes to stderr, and what the
 * API answers goes to stdout.  Using a leaf or an MSR that the CPU lacks aborts.
 */

#include <stdarg.h>
#include <stdlib.h>

#include <xen/xenio/llc.h>

#define NR_CACHES 8

unsigned int nr_cpu_ids;
struct cpuinfo_x86 cpu_data[NR_CPUS];

static struct notifier_block *notifier;
static unsigned int this_cpu, node, caches[NR_CACHES];

static void print_mask(FILE *file, const cpumask_t *mask)
{
    const char *separator = "";

    for ( unsigned int cpu = 0; cpu < NR_CPUS; cpu++ )
        if ( mask->bits[cpu] )
        {
            fprintf(file, "%s%u", separator, cpu);
            separator = ",";
        }
}

void printk(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if ( !strcmp(format, "%c%*pbl") )
    {
        fputc(va_arg(args, int), stderr);
        print_mask(stderr, va_arg(args, const cpumask_t *));
    }
    else
        vfprintf(stderr, format, args);
    va_end(args);
}

void register_cpu_notifier(struct notifier_block *block)
{
    notifier = block;
}

static void require_leaf(unsigned int leaf)
{
    const struct cpuinfo_x86 *c = &cpu_data[this_cpu];

    if ( leaf < 0x80000000 )
        assert(c->x86_vendor == X86_VENDOR_INTEL && leaf <= c->cpuid_level);
    else
        assert(cpu_has(c, X86_FEATURE_TOPOEXT) && leaf <= c->extended_cpuid_level);
}

void cpuid_count(unsigned int leaf, unsigned int subleaf, unsigned int *eax,
                 unsigned int *ebx, unsigned int *ecx, unsigned int *edx)
{
    require_leaf(leaf);
    assert(leaf == 4 || leaf == 0x8000001d);
    *ebx = *ecx = *edx = 0;
    *eax = subleaf < NR_CACHES ? caches[subleaf] : 0;
}

unsigned int cpuid_ecx(unsigned int leaf)
{
    require_leaf(leaf);
    assert(leaf == 0x8000001e);

    return node;
}

int read_msr(unsigned int msr, uint64_t *value)
{
    assert(cpu_has(&cpu_data[this_cpu], X86_FEATURE_NODEID_MSR) && msr == 0xc001100c);
    *value = node;

    return 0;
}

static unsigned int field(void)
{
    unsigned int value;

    if ( scanf("%x", &value) != 1 )
        abort();

    return value;
}

static void describe_cpu(void)
{
    struct cpuinfo_x86 *c = &cpu_data[this_cpu];

    c->x86_vendor = field();
    c->x86 = field();
    c->x86_model = field();
    c->features = field();
    c->cpuid_level = field();
    c->extended_cpuid_level = field();
    c->apicid = field();
    c->phys_proc_id = field();
    node = field();
    for ( unsigned int i = 0; i < NR_CACHES; i++ )
        caches[i] = field();
}

static void check_table(void)
{
    unsigned int llc = xenio_cpu_llc(this_cpu);

    assert(llc < xenio_nr_llcs() && xenio_nr_llcs() <= XENIO_MAX_LLCS);
    assert(xenio_llc_cpus(llc)->bits[this_cpu]);
    assert(!memchr(xenio_llc_cpus(xenio_nr_llcs()), true, sizeof(cpumask_t)));
    assert(!memchr(xenio_llc_cpus(~0U), true, sizeof(cpumask_t)));
}

int main(int argc, char **argv)
{
    nr_cpu_ids = atoi(argv[1]);
    if ( argc > 2 )
        option_hook(argv[2]);
    check_table(); /* the scheduler starts before any initcall */

    while ( scanf("%x", &this_cpu) == 1 )
    {
        describe_cpu();
        if ( !notifier )
            presmp_hook();
        else
            notifier->notifier_call(notifier, CPU_STARTING, (void *)(unsigned long)this_cpu);
        check_table();
    }
    late_hook();

    puts(xenio_llc_source());
    for ( unsigned int llc = 0; llc < xenio_nr_llcs(); llc++ )
    {
        print_mask(stdout, xenio_llc_cpus(llc));
        puts("");
    }

    return 0;
}
