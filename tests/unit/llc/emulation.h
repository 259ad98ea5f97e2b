/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of Xen as the LLC code uses.  machine.c has the other half. */

#include <assert.h>
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NR_CPUS 1024
#define MAX_PARAM_SIZE 128

#define __init
#define __initdata
#define __read_mostly
#define __ro_after_init
#define cf_check

#define ASSERT assert
#define read_atomic(p) (*(p))
#define write_atomic(p, value) (*(p) = (value))
#define smp_wmb() ((void)0)
#define strlcpy(to, from, size) snprintf(to, size, "%s", from)

extern int (*const option_hook)(const char *);
extern int (*const presmp_hook)(void);
extern int (*const late_hook)(void);
#define custom_param(name, fn) int (*const option_hook)(const char *) = fn
#define presmp_initcall(fn) int (*const presmp_hook)(void) = fn
#define __initcall(fn) int (*const late_hook)(void) = fn

#define XENLOG_WARNING ""
void printk(const char *format, ...);
#define printk_once(...) \
    do { static bool done; if ( !done ) printk(__VA_ARGS__); done = true; } while ( 0 )

typedef struct { bool bits[NR_CPUS]; } cpumask_t;
extern unsigned int nr_cpu_ids;
#define CPUMASK_PR(mask) (mask)
#define cpumask_set_cpu(cpu, mask) ((mask)->bits[cpu] = true)
#define cpumask_test_and_set_cpu(cpu, mask) \
    ((mask)->bits[cpu] || !cpumask_set_cpu(cpu, mask))

enum { NOTIFY_DONE, CPU_UP_PREPARE, CPU_STARTING, CPU_DEAD };
struct notifier_block {
    int (*notifier_call)(struct notifier_block *, unsigned long, void *);
    int priority;
};
void register_cpu_notifier(struct notifier_block *block);

enum { X86_VENDOR_INTEL = 1, X86_VENDOR_AMD = 2, X86_VENDOR_HYGON = 4 };
enum { X86_FEATURE_HYPERVISOR = 1, X86_FEATURE_TOPOEXT = 2, X86_FEATURE_NODEID_MSR = 4 };
struct cpuinfo_x86 {
    unsigned int x86_vendor, x86, x86_model, features;
    unsigned int cpuid_level, extended_cpuid_level, apicid, phys_proc_id;
};
extern struct cpuinfo_x86 cpu_data[NR_CPUS];
#define cpu_has(c, feature) ((c)->features & (feature))
#define cpu_to_socket(cpu) (cpu_data[cpu].phys_proc_id)

void cpuid_count(unsigned int leaf, unsigned int subleaf, unsigned int *eax,
                 unsigned int *ebx, unsigned int *ecx, unsigned int *edx);
unsigned int cpuid_ecx(unsigned int leaf);
int read_msr(unsigned int msr, uint64_t *value);
#define rdmsr_safe(msr, value) read_msr(msr, &(value))
