// SPDX-License-Identifier: GPL-2.0-only
/*
 * The meter's full.h: joins the full model to QEMU, and keeps its events by block
 * of code.  Few accesses get past L1, so all CPUs can share one set of counters.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "blocks.h"
#include "engine/commands.h"
#include "engine/engine.h"
#include "engine/policy.h"
#include "engine/timeline.h"
#include "full.h"
#include "machine.h"
#include "origins.h"
#include "reserve.h"

#define TALLY_SIZE (sizeof(*tallies) * MAX_BLOCKS * NR_KINDS * NR_POLICIES)

bool full_enabled;
static struct machine machine;
static struct tally {
    _Atomic uint64_t events[NR_EVENTS];
} *tallies;                             /* by block, kind and policy */

int full_option(const char *option)
{
    full_enabled = true;
    return machine_option(option, &machine);
}

int full_init(const struct options *options)
{
    const char *problem;

    if (!full_enabled) {
        return 0;
    }
    if (machine_complete(options, &machine)) {
        return -1;
    }
    tallies = reserve(TALLY_SIZE);
    problem = tallies ? engine_init(&machine.shape) : "out of memory";
    return problem ? fail("%s", problem) : 0;
}

void full_instrument(struct qemu_plugin_tb *tb)
{
    const enum qemu_plugin_cb_flags flags = QEMU_PLUGIN_CB_NO_REGS;
    uint64_t vaddr = qemu_plugin_tb_vaddr(tb);

    if (vaddr == machine.xen.context_switch) {
        qemu_plugin_register_vcpu_tb_exec_cb(tb, timeline_switch, flags, NULL);
    } else if (vaddr < machine.xen.start || vaddr >= machine.xen.end) {
        void *haddr = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0));

        qemu_plugin_register_vcpu_tb_exec_cb(tb, timeline_run, flags, haddr);
    }
}

static struct tally *tally_of(uint32_t block, unsigned kind, unsigned world)
{
    return &tallies[((size_t)block * NR_KINDS + kind) * NR_POLICIES + world];
}

void full_access(unsigned cpu, uint32_t block, uint64_t instructions,
                 uint64_t line, bool store)
{
    struct access access;

    if (spool_is_open) {
        struct origin origin = origins_note(block, instructions);

        if (!engine_capture_access(cpu, line, store, &origin, &access)) {
            return;
        }
    } else if (!engine_access(cpu, line, store, &access)) {
        return;
    }
    for (unsigned w = 0; w < NR_POLICIES; w++) {
        struct tally *tally = tally_of(block, access.kind, w);
        const uint8_t *events = access.outcome.events[w];

        for (unsigned event = 0; event < NR_EVENTS; event++) {
            if (events[event]) {
                atomic_fetch_add_explicit(&tally->events[event], events[event],
                                          memory_order_relaxed);
            }
        }
    }
}

void full_start(void)
{
    madvise(tallies, TALLY_SIZE, MADV_DONTNEED);    /* which zeroes them */
    engine_start();
}

static void print_tally(FILE *out, uint32_t block, unsigned kind, unsigned world)
{
    static const struct tally nothing;
    const struct tally *tally = tally_of(block, kind, world);

    if (!memcmp(tally, &nothing, sizeof(nothing))) {
        return;
    }
    blocks_print_address(out, block);
    fprintf(out, " %x %x", world, kind);
    for (unsigned event = 0; event < NR_EVENTS; event++) {
        fprintf(out, " %" PRIx64, (uint64_t)tally->events[event]);
    }
    fputc('\n', out);
}

/*
 * As engine_command(), with origins_command() and one more, in hexadecimal:
 *
 *   events   VADDR HADDR POLICY KIND and a count for each enum event, wherever
 *            a block's accesses of one enum access_kind got past L1
 */
const char *full_command(const char *command, FILE *out)
{
    if (origins_command(command, out)) {
        return NULL;
    }
    if (strcmp(command, "events\n")) {
        return engine_command(command, out);
    }
    for (uint32_t block = 0; block < blocks_number(); block++) {
        for (unsigned kind = 0; kind < NR_KINDS; kind++) {
            for (unsigned w = 0; w < NR_POLICIES; w++) {
                print_tally(out, block, kind, w);
            }
        }
    }
    return NULL;
}
