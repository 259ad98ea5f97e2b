// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every instruction has its own callback.  Adding a block's length on entry
 * would overcount, since faults and VM exits leave blocks early; and QEMU 7.2's
 * inline counters are shared by all vCPU threads, and lose updates.
 */
#include <string.h>

#include "blocks.h"
#include "count.h"
#include "full.h"
#include "physical.h"
#include "spin.h"

#define NO_LINE UINT64_MAX

struct cpu {
    struct counts *block;   /* the one being executed */
    unsigned pending;       /* its instructions that are not yet added to it */
    uint64_t settled;       /* all its others, ever */
    unsigned llc;
    uint64_t last_line;     /* virtual; of the block's latest access */
    bool last_was_store;
    struct counts *blocks;
    struct spin spin;
    struct physical physical;
} __attribute__((aligned(128)));

static struct cpu cpus[MAX_CPUS];
static unsigned nr_cpus;
static struct cache *cache;

bool count_init(unsigned n, const unsigned *llc_of_cpu, struct cache *model)
{
    if (!blocks_init(n)) {
        return false;
    }
    for (unsigned i = 0; i < n; i++) {
        cpus[i].llc = llc_of_cpu[i];
        cpus[i].blocks = blocks_counts(i);
        cpus[i].block = &cpus[i].blocks[BLOCK_UNKNOWN];
        cpus[i].last_line = NO_LINE;
    }
    nr_cpus = n;
    cache = model;
    return true;
}

static inline void settle(struct cpu *cpu)
{
    if (cpu->pending) {
        cpu->block->instructions += cpu->pending;
        cpu->settled += cpu->pending;
        spin_step(&cpu->spin, cpu->block, cpu->pending);
        cpu->pending = 0;
    }
}

static void on_first_instruction(unsigned index, void *block)
{
    struct cpu *cpu = &cpus[index];

    settle(cpu);
    cpu->block = &cpu->blocks[(uintptr_t)block];
    cpu->block->entries++;
    cpu->pending = 1;
    cpu->last_line = NO_LINE;
}

static void on_instruction(unsigned index, void *unused)
{
    (void)unused;
    cpus[index].pending++;
}

static void on_pause(unsigned index, void *address)
{
    settle(&cpus[index]);
    spin_pause(&cpus[index].spin, (uintptr_t)address);
}

static void touch(struct cpu *cpu, qemu_plugin_meminfo_t info, uint64_t vaddr,
                  bool store)
{
    struct qemu_plugin_hwaddr *where;
    enum cache_result result;

    /*
     * Mappings do not change inside a block.  So a repeat of its latest access
     * hits, and need not pay for the costly look-up of the physical address.
     */
    if (vaddr >> CACHE_LINE_SHIFT == cpu->last_line &&
        (cpu->last_was_store || !store)) {
        return;
    }
    cpu->last_line = vaddr >> CACHE_LINE_SHIFT;
    cpu->last_was_store = store;

    where = qemu_plugin_get_hwaddr(info, vaddr);
    if (!where || qemu_plugin_hwaddr_is_io(where)) {
        return;
    }
    if (full_enabled) {
        full_access(cpu - cpus, cpu->block - cpu->blocks,
                    cpu->settled + cpu->pending,
                    physical_address(&cpu->physical, where) >> CACHE_LINE_SHIFT,
                    store);
        return;
    }
    result = cache_access(cache, cpu->llc,
                          qemu_plugin_hwaddr_phys_addr(where) >> CACHE_LINE_SHIFT,
                          store);
    if (result != CACHE_HIT) {
        cpu->block->misses++;
        cpu->block->cross_llc += result == CACHE_MISS_REMOTE;
    }
}

static void on_access(unsigned index, qemu_plugin_meminfo_t info,
                      uint64_t vaddr, void *unused)
{
    uint64_t last = vaddr + (1u << qemu_plugin_mem_size_shift(info)) - 1;
    bool store = qemu_plugin_mem_is_store(info);

    (void)unused;
    touch(&cpus[index], info, vaddr, store);
    if ((vaddr ^ last) >> CACHE_LINE_SHIFT) {
        touch(&cpus[index], info, last, store);
    }
}

static bool is_pause(const struct qemu_plugin_insn *insn)
{
    static const uint8_t pause[] = { 0xf3, 0x90 };

    return qemu_plugin_insn_size(insn) == sizeof(pause) &&
           !memcmp(qemu_plugin_insn_data(insn), pause, sizeof(pause));
}

void count_instrument(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
    const enum qemu_plugin_cb_flags flags = QEMU_PLUGIN_CB_NO_REGS;

    (void)id;
    if (full_enabled) {
        full_instrument(tb);
    }
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
        struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
        void *haddr = qemu_plugin_insn_haddr(insn);

        if (i == 0) {
            uintptr_t block = blocks_intern(qemu_plugin_tb_vaddr(tb), haddr);

            qemu_plugin_register_vcpu_insn_exec_cb(insn, on_first_instruction,
                                                   flags, (void *)block);
        } else {
            qemu_plugin_register_vcpu_insn_exec_cb(insn, on_instruction,
                                                   flags, NULL);
        }
        if (is_pause(insn)) {
            qemu_plugin_register_vcpu_insn_exec_cb(insn, on_pause, flags, haddr);
        }
        if (cache || full_enabled) {
            qemu_plugin_register_vcpu_mem_cb(insn, on_access, flags,
                                             QEMU_PLUGIN_MEM_RW, NULL);
        }
    }
}

void count_zero(void)
{
    for (unsigned i = 0; i < nr_cpus; i++) {
        cpus[i].settled += cpus[i].pending;
        cpus[i].pending = 0;
        spin_forget(&cpus[i].spin);
    }
    blocks_zero();
}

void count_print(FILE *out)
{
    for (unsigned i = 0; i < nr_cpus; i++) {
        settle(&cpus[i]);
    }
    blocks_print(out);
}
