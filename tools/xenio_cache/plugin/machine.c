// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include "machine.h"

static int parse_geometry(const char *option, const char *text,
                          struct geometry *out)
{
    text = parse_number(text, MAX_SETS, &out->sets);
    if (!text || *text != ':' || __builtin_popcount(out->sets) != 1 ||
        !parse_size(text + 1, LEVEL_MAX_WAYS, &out->ways)) {
        return fail("%s: expected a power of two up to %u, a colon, and 1 to %d",
                    option, MAX_SETS, LEVEL_MAX_WAYS);
    }
    return 0;
}

static bool parse_xen(const char *text, struct hypervisor *xen)
{
    char more;

    return sscanf(text, "%" SCNx64 ":%" SCNx64 ":%" SCNx64 "%c", &xen->start,
                  &xen->end, &xen->context_switch, &more) == 3;
}

int machine_option(const char *option, struct machine *machine)
{
    const char *value;

    if ((value = value_of(option, "l1="))) {
        return parse_geometry(option, value, &machine->shape.l1);
    } else if ((value = value_of(option, "l2="))) {
        return parse_geometry(option, value, &machine->shape.l2);
    } else if ((value = value_of(option, "llc="))) {
        return parse_geometry(option, value, &machine->shape.llc);
    } else if ((value = value_of(option, "prefetch="))) {
        if (!parse_size(value, MAX_DEGREE, &machine->shape.prefetch_degree)) {
            return fail("%s: expected 1 to %d", option, MAX_DEGREE);
        }
    } else if ((value = value_of(option, "xen="))) {
        if (!parse_xen(value, &machine->xen)) {
            return fail("%s: expected three addresses, with colons", option);
        }
    } else {
        return fail("%s: unknown option", option);
    }
    return 0;
}

/* The full model takes its cores, and which share an LLC, from llcs=. */
int machine_complete(const struct options *options, struct machine *machine)
{
    struct shape *shape = &machine->shape;

    if (!shape->l1.sets || !shape->llc.sets || !machine->xen.end) {
        return fail("the full model needs l1=, llc= and xen=");
    }
    if (options->no_caches) {
        return fail("the full model cannot go with caches=off");
    }
    shape->cores = options->cpus;
    shape->cores_per_llc = options->cpus / options->llcs;
    for (unsigned cpu = 0; cpu < options->cpus; cpu++) {
        if (options->cpus % options->llcs ||
            options->llc_of_cpu[cpu] != cpu / shape->cores_per_llc) {
            return fail("the full model needs equal LLCs in order, like 0:0:1:1");
        }
    }
    return 0;
}
