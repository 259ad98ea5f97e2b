// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <string.h>

#include "../plugin/engine/engine.h"
#include "chosen.h"
#include "cpus.h"
#include "nic.h"

static struct tally {
    uint64_t events[NR_KINDS][NR_EVENTS], instructions_saved;
    int64_t cycles;
} *tallies;     /* by site */

static unsigned llc_of_core[CAPTURE_MAX_CORES];

void cpus_start(void)
{
    tallies = allocate(capture.nr_sites, sizeof(*tallies));
    for (unsigned core = 0; core < capture.cores; core++) {
        llc_of_core[core] = core / model.shape.cores_per_llc;
    }
}

void cpus_zero(void)
{
    memset(tallies, 0, capture.nr_sites * sizeof(*tallies));
}

static void add(struct tally *tally, enum access_kind kind, const struct outcome *outcome)
{
    for (unsigned event = 0; event < NR_EVENTS; event++) {
        tally->events[kind][event] += outcome->events[0][event];
    }
}

void cpus_access(struct capture_record record)
{
    struct outcome outcome = { 0 }, own;
    struct cpu_access access = {
        record.core, llc_of_core[record.core], record.line, record.kind == CAPTURE_STORE,
        &capture.sites[record.site], record.instructions, &outcome, 0, 0
    };
    struct tally *tally = &tallies[record.site];
    bool taken = chosen.instead && chosen.instead(&access);
    bool missed = !taken && hierarchy_access(model.caches, access.core, access.line,
                                             access.store, &own);
    enum access_kind kind;

    if (!missed && !chosen.instead) {
        return;
    }
    kind = access.store ? WRITE : model.lines[access.line].from_nic ? NIC_READ : OTHER_READ;
    add(tally, kind, &outcome);
    if (missed) {
        access.outcome = &own;
        FOR_CHOSEN(policy) {
            if (policy->missed_l1) {
                policy->missed_l1(&access);
            }
        }
        add(tally, kind, &own);
    }
    if (missed || taken) {
        nic_line_touched(access.line, access.store);
    }
    tally->cycles += access.cycles;
    tally->instructions_saved += access.instructions_saved;
}

void cpus_print(void)
{
    for (unsigned i = 0; i < capture.nr_sites; i++) {
        const struct site *site = &capture.sites[i];

        printf("site\t%s\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRId64, site->owner,
               site->function, site->part, site->instructions,
               tallies[i].instructions_saved, tallies[i].cycles);
        for (unsigned kind = 0; kind < NR_KINDS; kind++) {
            for (unsigned event = 0; event < NR_EVENTS; event++) {
                printf("\t%" PRIu64, tallies[i].events[kind][event]);
            }
        }
        putchar('\n');
    }
}
