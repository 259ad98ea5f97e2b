// SPDX-License-Identifier: GPL-2.0-only
/*
 * The meter's QEMU plugin: its options and set-up.  All options are required.
 *
 *   socket=PATH     where to create the control socket
 *   llcs=0:0:1:1    the LLC of each CPU
 *   sets=N, ways=N  the shape of each LLC
 */
#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "arm.h"
#include "control.h"
#include "count.h"

#define MAX_SETS (1u << 20)
#define MAX_WAYS 64

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

struct options {
    const char *socket;
    unsigned sets, ways;
    unsigned llcs, cpus;
    unsigned llc_of_cpu[MAX_CPUS];
};

static __attribute__((format(printf, 1, 2))) int fail(const char *format, ...)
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
    } else {
        return fail("%s: unknown option", option);
    }
    return 0;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id,
                                           const qemu_info_t *info,
                                           int argc, char **argv)
{
    struct options options = { 0 };
    struct cache *cache;
    int error;

    if (!info->system_emulation || strcmp(info->target_name, "x86_64")) {
        return fail("this plugin is for qemu-system-x86_64");
    }
    for (int i = 0; i < argc; i++) {
        if (parse_option(argv[i], &options)) {
            return -1;
        }
    }
    if (!options.socket || !options.cpus || !options.sets || !options.ways) {
        return fail("socket=, llcs=, sets= and ways= are all required");
    }
    if ((int)options.cpus != info->system.max_vcpus) {
        return fail("llcs= lists %u CPUs, but the machine has %d",
                    options.cpus, info->system.max_vcpus);
    }

    cache = cache_new(options.llcs, options.sets, options.ways);
    if (!cache || !count_init(options.cpus, options.llc_of_cpu, cache)) {
        return fail("out of memory");
    }
    arm_init(id);
    error = control_start(options.socket);
    if (error) {
        return fail("cannot listen on %s: %s", options.socket, strerror(error));
    }
    return 0;
}
