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
 * These put the full model in its place.  l2= and prefetch= may be left out:
 *
 *   l1=SETS:WAYS, l2=SETS:WAYS, llc=SETS:WAYS
 *   prefetch=DEGREE
 *   xen=START:END:CONTEXT_SWITCH    a struct hypervisor, in hexadecimal
 */
#ifndef METER_OPTIONS_H
#define METER_OPTIONS_H

#include "count.h"
#include "full.h"

struct options {
    const char *socket;
    unsigned sets, ways;
    unsigned llcs, cpus;
    unsigned llc_of_cpu[MAX_CPUS];
    bool no_caches;
    struct shape shape;     /* of no cores without the full model */
    struct hypervisor xen;
};

/* Print a message, and return -1. */
__attribute__((format(printf, 1, 2))) int fail(const char *format, ...);

/* Returns 0, or what fail() does. */
int options_parse(int argc, char **argv, struct options *options);

#endif
