/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The plugin's options.  These are required:
 *
 *   socket=PATH     where to create the control socket
 *   llcs=0:0:1:1    the LLC of each CPU
 *   sets=N, ways=N  the shape of each LLC in the default model
 *
 * This turns the default model off, and only counts instructions:
 *
 *   caches=off
 *
 * Any other goes to the full model: see full.h.
 */
#ifndef METER_OPTIONS_H
#define METER_OPTIONS_H

#include "count.h"

#define MAX_SETS (1u << 20)

struct options {
    const char *socket;
    unsigned sets, ways;
    unsigned llcs, cpus;
    unsigned llc_of_cpu[MAX_CPUS];
    bool no_caches;
};

/* Print a message, and return -1. */
__attribute__((format(printf, 1, 2))) int fail(const char *format, ...);

/* Returns 0, or what fail() does. */
int options_parse(int argc, char **argv, struct options *options);

/* Returns what follows @prefix, or NULL if @option does not begin with it. */
const char *value_of(const char *option, const char *prefix);

/* Returns what follows the number, or NULL if none up to @max is there. */
const char *parse_number(const char *text, unsigned max, unsigned *out);

/* Whether all of @text is a number from 1 to @max. */
bool parse_size(const char *text, unsigned max, unsigned *out);

#endif
