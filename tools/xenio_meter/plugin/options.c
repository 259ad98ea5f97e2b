// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

#define MAX_SETS (1u << 20)
#define MAX_WAYS LEVEL_MAX_WAYS

int fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fputs("meter: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return -1;
}

/* Returns what follows the number, or NULL if none up to @max is there. */
static const char *parse_number(const char *text, unsigned max, unsigned *out)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);

    if (!isdigit((unsigned char)*text) || value > max) {
        return NULL;
    }
    *out = value;
    return end;
}

static bool parse_size(const char *text, unsigned max, unsigned *out)
{
    text = parse_number(text, max, out);
    return text && !*text && *out;
}

static bool parse_llcs(const char *text, struct options *options)
{
    options->cpus = options->llcs = 0;
    do {
        unsigned llc;

        text = parse_number(text, MAX_CPUS - 1, &llc);
        if (!text || options->cpus == MAX_CPUS) {
            return false;
        }
        options->llc_of_cpu[options->cpus++] = llc;
        if (llc >= options->llcs) {
            options->llcs = llc + 1;
        }
    } while (*text++ == ':');
    return !text[-1];
}

static int parse_geometry(const char *option, const char *text,
                          struct geometry *out)
{
    text = parse_number(text, MAX_SETS, &out->sets);
    if (!text || *text != ':' || __builtin_popcount(out->sets) != 1 ||
        !parse_size(text + 1, MAX_WAYS, &out->ways)) {
        return fail("%s: expected a power of two up to %u, a colon, and 1 to %d",
                    option, MAX_SETS, MAX_WAYS);
    }
    return 0;
}

static bool parse_xen(const char *text, struct hypervisor *xen)
{
    char more;

    return sscanf(text, "%" SCNx64 ":%" SCNx64 ":%" SCNx64 "%c", &xen->start,
                  &xen->end, &xen->context_switch, &more) == 3;
}

static const char *value_of(const char *option, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncmp(option, prefix, length) ? NULL : option + length;
}

static int parse_option(const char *option, struct options *options)
{
    const char *value;

    if ((value = value_of(option, "socket="))) {
        options->socket = value;
    } else if ((value = value_of(option, "llcs="))) {
        if (!parse_llcs(value, options)) {
            return fail("%s: expected up to %d numbers below %d, like 0:0:1:1",
                        option, MAX_CPUS, MAX_CPUS);
        }
    } else if ((value = value_of(option, "sets="))) {
        if (!parse_size(value, MAX_SETS, &options->sets) ||
            options->sets & (options->sets - 1)) {
            return fail("%s: expected a power of two up to %u", option,
                        MAX_SETS);
        }
    } else if ((value = value_of(option, "ways="))) {
        if (!parse_size(value, MAX_WAYS, &options->ways)) {
            return fail("%s: expected 1 to %d", option, MAX_WAYS);
        }
    } else if (!strcmp(option, "caches=off")) {
        options->no_caches = true;
    } else if ((value = value_of(option, "l1="))) {
        return parse_geometry(option, value, &options->shape.l1);
    } else if ((value = value_of(option, "l2="))) {
        return parse_geometry(option, value, &options->shape.l2);
    } else if ((value = value_of(option, "llc="))) {
        return parse_geometry(option, value, &options->shape.llc);
    } else if ((value = value_of(option, "prefetch="))) {
        if (!parse_size(value, MAX_DEGREE, &options->shape.prefetch_degree)) {
            return fail("%s: expected 1 to %d", option, MAX_DEGREE);
        }
    } else if ((value = value_of(option, "xen="))) {
        if (!parse_xen(value, &options->xen)) {
            return fail("%s: expected three addresses, with colons", option);
        }
    } else {
        return fail("%s: unknown option", option);
    }
    return 0;
}

/* The full model takes its cores, and which share an LLC, from llcs=. */
static int complete_shape(struct options *options)
{
    struct shape *shape = &options->shape;

    if (!shape->l1.sets || !shape->llc.sets || !options->xen.end) {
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

int options_parse(int argc, char **argv, struct options *options)
{
    const struct shape *shape = &options->shape;

    for (int i = 0; i < argc; i++) {
        if (parse_option(argv[i], options)) {
            return -1;
        }
    }
    if (!options->socket || !options->cpus || !options->sets || !options->ways) {
        return fail("socket=, llcs=, sets= and ways= are all required");
    }
    if (shape->l1.sets || shape->l2.sets || shape->llc.sets ||
        shape->prefetch_degree || options->xen.end) {
        return complete_shape(options);
    }
    return 0;
}
