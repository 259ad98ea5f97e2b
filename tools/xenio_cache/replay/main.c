// SPDX-License-Identifier: GPL-2.0-only
/*
 * xenio-replay MACHINE POLICIES CAPTURE: runs a capture through the caches.
 * Without arguments, it lists the policies.  xenio_cache/replay.py drives it.
 *
 * MACHINE is a struct shape and the cycles of L1, the LLC and memory, with spaces
 * between.  The results are cpus_print()'s lines, and these, with tabs between:
 *
 *   note TEXT
 *   policy NAME
 *   setting POLICY NAME VALUE
 *   count POLICY NAME VALUE        the NIC's own are under `nic`
 */
#include <inttypes.h>
#include <stdio.h>

#include "chosen.h"
#include "cpus.h"
#include "nic.h"
#include "parameters.h"

struct model model;

static bool is_sound(struct geometry level)
{
    return __builtin_popcount(level.sets) == 1 && level.ways && level.ways <= LEVEL_MAX_WAYS;
}

static void make_machine(const char *text)
{
    struct shape *s = &model.shape;

    if (sscanf(text, "%u %u %u %u %u %u %u %u %u %u %u %u", &s->cores, &s->cores_per_llc,
               &s->l1.sets, &s->l1.ways, &s->l2.sets, &s->l2.ways, &s->llc.sets,
               &s->llc.ways, &s->prefetch_degree, &model.cycles.l1, &model.cycles.llc,
               &model.cycles.memory) != 12 ||
        !s->cores || s->cores > CAPTURE_MAX_CORES || !s->cores_per_llc ||
        s->cores % s->cores_per_llc || s->prefetch_degree > MAX_DEGREE ||
        !is_sound(s->l1) || !is_sound(s->llc) || (s->l2.sets && !is_sound(s->l2))) {
        errx(2, "`%s` is no machine", text);
    }
    if (s->l1.sets < CAPTURE_L1_SETS) {
        errx(1, "a replay needs an L1 of %d sets or more, and this machine's has %u",
             CAPTURE_L1_SETS, s->l1.sets);
    }
    model.llcs = s->cores / s->cores_per_llc;
    if (!(model.caches = hierarchy_new(s, 1))) {
        errx(1, "out of memory");
    }
}

static void start(const char *path)
{
    reader_open(path);
    if (capture.cores > model.shape.cores) {
        errx(1, "%s is from a host with %u CPUs, and this machine has only %u", path,
             capture.cores, model.shape.cores);
    }
    nic_start();
    cpus_start();
    FOR_CHOSEN(policy) {
        const char *problem = policy->start ? policy->start() : NULL;

        if (problem) {
            errx(1, "%s: %s", policy->name, problem);
        }
    }
}

static void zero(const struct counter *counter)
{
    for (; counter && counter->name; counter++) {
        *counter->value = 0;
    }
}

static void run(void)
{
    static struct dma dma;

    for (;;) {
        struct capture_record record = reader_next(&dma);

        if (record.kind <= CAPTURE_STORE) {
            cpus_access(record);
        } else if (record.kind == CAPTURE_DMA) {
            nic_receive(&dma);
        } else if (record.kind == CAPTURE_MARK) {
            cpus_zero();
            zero(nic_counters);
            FOR_CHOSEN(policy) {
                zero(policy->counters);
            }
        } else {
            return;
        }
    }
}

static void print_counters(const char *group, const struct counter *counter)
{
    for (; counter && counter->name; counter++) {
        printf("count\t%s\t%s\t%" PRIu64 "\n", group, counter->name, *counter->value);
    }
}

static void print_results(void)
{
    printf("note\t%s\n", capture.note);
    print_counters("nic", nic_counters);
    FOR_CHOSEN(policy) {
        printf("policy\t%s\n", policy->name);
        FOR_PARAMETERS(p, policy) {
            printf("setting\t%s\t%s\t%s\n", policy->name, p->name, parameter_value(p));
        }
        print_counters(policy->name, policy->counters);
    }
    cpus_print();
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        chosen_print_choices();
    } else if (argc == 4) {
        make_machine(argv[1]);
        chosen_parse(argv[2]);
        start(argv[3]);
        run();
        print_results();
    } else {
        errx(2, "usage: xenio-replay [MACHINE POLICIES CAPTURE]");
    }
    return fflush(stdout) != 0;
}
