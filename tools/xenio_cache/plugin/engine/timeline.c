// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "../caches/hierarchy.h"
#include "reserve.h"
#include "timeline.h"

#define MAX_RECORDS (1u << 24)

struct record {
    enum { RUN, SWITCH, PACKET } kind;
    int who;                        /* a CPU, or a packet's domain */
    union {
        uintptr_t haddr;
        int16_t targets[MAX_WORLDS];
    };
};

static struct record *records;
static _Atomic uint64_t nr_records;
static bool recording;
static bool *witnessed;             /* by CPU: its last record is a RUN */
static unsigned nr_cpus, nr_worlds;

bool timeline_init(unsigned cpus, unsigned worlds)
{
    nr_cpus = cpus;
    nr_worlds = worlds;
    records = reserve(sizeof(*records) * MAX_RECORDS);
    witnessed = calloc(cpus, sizeof(*witnessed));
    return records && witnessed;
}

static void add(struct record record)
{
    uint64_t n = recording ? nr_records++ : MAX_RECORDS;

    if (n < MAX_RECORDS) {
        records[n] = record;
    }
}

void timeline_run(unsigned cpu, void *haddr)
{
    if (!witnessed[cpu]) {
        witnessed[cpu] = true;
        add((struct record){ RUN, cpu, .haddr = (uintptr_t)haddr });
    }
}

void timeline_switch(unsigned cpu, void *unused)
{
    (void)unused;
    if (witnessed[cpu]) {
        witnessed[cpu] = false;
        add((struct record){ .kind = SWITCH, .who = cpu });
    }
}

void timeline_packet(int domid, const int *targets)
{
    struct record record = { .kind = PACKET, .who = domid };

    for (unsigned w = 0; w < nr_worlds; w++) {
        record.targets[w] = targets[w];
    }
    add(record);
}

void timeline_start(void)
{
    memset(witnessed, 0, nr_cpus * sizeof(*witnessed));
    nr_records = 0;
    recording = true;
}

static void print_signed(FILE *out, int number)
{
    fprintf(out, number < 0 ? " -%x" : " %x", abs(number));
}

void timeline_print(FILE *out)
{
    static const char *const words[] = { "run", "switch", "packet" };

    recording = false;
    if (nr_records > MAX_RECORDS) {
        fputs("overflow\n", out);
        return;
    }
    for (const struct record *r = records; r < records + nr_records; r++) {
        fputs(words[r->kind], out);
        print_signed(out, r->who);
        if (r->kind == RUN) {
            fprintf(out, " %" PRIxPTR, r->haddr);
        }
        for (unsigned w = 0; r->kind == PACKET && w < nr_worlds; w++) {
            print_signed(out, r->targets[w]);
        }
        fputc('\n', out);
    }
}
