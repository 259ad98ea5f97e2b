// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adding a block's length on entry would overcount, since faults and VM exits
 * leave blocks early.  So each instruction, as it begins, stores how far the
 * block has got.  That takes no call.  The next block's callback collects it.
 *
 * QEMU runs the rounds of a rep inside one block, where only their accesses
 * show.  Each round that ends begins another, or the last test, and so adds one.
 */
#include "blocks.h"
#include "count.h"
#include "full.h"
#include "spin.h"
#include "stream.h"
#include "x86.h"

#define NO_LINE   UINT64_MAX
#define HOST_PAIR 128   /* bytes: the lines that the build machine fetches together */

/* An instruction, in the unit of progress.  A round may make two accesses. */
#define WHOLE 2

struct cpu {
    struct counts *block;   /* the one being executed */
    uint64_t *progress;     /* see progress_of() */
    uint64_t settled;       /* all instructions that were added to a block, ever */
    unsigned llc;
    uint64_t last_line;     /* virtual; of the block's latest access */
    bool last_was_store;
    struct counts *blocks;
    struct stream stream;
    struct spin spin;
} __attribute__((aligned(HOST_PAIR)));

static struct cpu cpus[MAX_CPUS];
static unsigned nr_cpus;
static struct cache *cache;
static qemu_plugin_u64 progress;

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

/* What the CPU has begun of its block, and is not yet added to that. */
static inline uint64_t *progress_of(struct cpu *cpu)
{
    if (__builtin_expect(!cpu->progress, false)) {
        cpu->progress = qemu_plugin_scoreboard_find(progress.score, cpu - cpus);
    }
    return cpu->progress;
}

/* QEMU moves a scoreboard to make room for more CPUs, and then flushes. */
static void on_flush(qemu_plugin_id_t id)
{
    (void)id;
    for (unsigned i = 0; i < nr_cpus; i++) {
        cpus[i].progress = NULL;
    }
}

void count_arm(qemu_plugin_id_t id)
{
    x86_init();
    progress.score = qemu_plugin_scoreboard_new(HOST_PAIR);
    qemu_plugin_register_flush_cb(id, on_flush);
}

/* Add the CPU's progress to its block, and go on from @instructions. */
static inline void settle(struct cpu *cpu, unsigned instructions)
{
    uint64_t *begun = progress_of(cpu);
    unsigned pending = *begun / WHOLE;

    *begun = instructions * WHOLE;
    if (pending) {
        cpu->block->instructions += pending;
        cpu->settled += pending;
        spin_step(&cpu->spin, cpu->block, pending);
    }
}

static inline void enter(struct cpu *cpu, void *block, bool afresh)
{
    settle(cpu, afresh);
    cpu->block = &cpu->blocks[(uintptr_t)block];
    cpu->block->entries += afresh;
    cpu->last_line = NO_LINE;
}

static void on_block(unsigned index, void *block)
{
    enter(&cpus[index], block, true);
}

/* The round before counted the one with which this block starts. */
static void on_resumed_rep(unsigned index, void *block)
{
    enter(&cpus[index], block, false);
}

static void on_pause(unsigned index, void *address)
{
    settle(&cpus[index], 0);
    spin_pause(&cpus[index].spin, (uintptr_t)address);
}

/* Each entry to a guest ends in one exit, which no instruction shows. */
static void on_vmrun(unsigned index, void *unused)
{
    (void)unused;
    cpus[index].block->exits++;
}

static void touch(struct cpu *cpu, qemu_plugin_meminfo_t info, uint64_t vaddr,
                  bool store)
{
    struct qemu_plugin_hwaddr *where;
    enum cache_result result;
    uint64_t line;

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
    line = qemu_plugin_hwaddr_phys_addr(where) >> CACHE_LINE_SHIFT;
    if (full_enabled) {
        full_access(cpu - cpus, cpu->block - cpu->blocks,
                    cpu->settled + *progress_of(cpu) / WHOLE, line, store);
        return;
    }
    result = cache_access(cache, cpu->llc, line, store);
    if (result != CACHE_HIT) {
        cpu->block->misses++;
        cpu->block->cross_llc += result == CACHE_MISS_REMOTE;
        cpu->block->streamed += stream_miss(&cpu->stream, line);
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

void count_instrument(struct qemu_plugin_tb *tb)
{
    const enum qemu_plugin_cb_flags flags = QEMU_PLUGIN_CB_NO_REGS;

    if (full_enabled) {
        full_instrument(tb);
    }
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(tb); i++) {
        struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);
        struct instruction decoded = x86_decode(insn);
        void *haddr = qemu_plugin_insn_haddr(insn);

        if (i == 0) {
            uintptr_t block = blocks_intern(qemu_plugin_tb_vaddr(tb), haddr);
            bool resumed = decoded.round_accesses && x86_is_resuming();

            qemu_plugin_register_vcpu_insn_exec_cb(
                insn, resumed ? on_resumed_rep : on_block, flags, (void *)block);
        } else {
            qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(
                insn, QEMU_PLUGIN_INLINE_STORE_U64, progress, (i + 1) * WHOLE);
        }
        if (decoded.is_pause) {     /* which ends its block */
            qemu_plugin_register_vcpu_insn_exec_cb(insn, on_pause, flags, haddr);
        }
        if (decoded.is_vmrun) {
            qemu_plugin_register_vcpu_insn_exec_cb(insn, on_vmrun, flags, NULL);
        }
        if (cache || full_enabled) {
            qemu_plugin_register_vcpu_mem_cb(insn, on_access, flags,
                                             QEMU_PLUGIN_MEM_RW, NULL);
        }
        if (decoded.round_accesses) {
            qemu_plugin_register_vcpu_mem_inline_per_vcpu(
                insn, decoded.round_kind, QEMU_PLUGIN_INLINE_ADD_U64, progress,
                WHOLE / decoded.round_accesses);
        }
    }
}

/* A CPU that has run nothing may have no place in the scoreboard yet. */
static void settle_all(void)
{
    for (unsigned i = 0; i < nr_cpus; i++) {
        if (cpus[i].block != &cpus[i].blocks[BLOCK_UNKNOWN] || cpus[i].settled) {
            settle(&cpus[i], 0);
        }
    }
}

void count_zero(void)
{
    settle_all();
    for (unsigned i = 0; i < nr_cpus; i++) {
        spin_forget(&cpus[i].spin);
    }
    blocks_zero();
}

void count_print(FILE *out)
{
    settle_all();
    blocks_print(out);
}
