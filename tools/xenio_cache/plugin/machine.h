/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The plugin's options that put the full model in the place of the default one.
 * l2= and prefetch= may be left out:
 *
 *   l1=SETS:WAYS, l2=SETS:WAYS, llc=SETS:WAYS
 *   prefetch=DEGREE
 *   xen=START:END:CONTEXT_SWITCH    a struct hypervisor, in hexadecimal
 */
#ifndef METER_MACHINE_H
#define METER_MACHINE_H

#include "caches/hierarchy.h"
#include "options.h"

/* Virtual addresses: all that is Xen's, and its context_switch(). */
struct hypervisor {
    uint64_t start, end, context_switch;
};

struct machine {
    struct shape shape;
    struct hypervisor xen;
};

/* Both return 0, or what fail() does.  The second follows the last option. */
int machine_option(const char *option, struct machine *machine);
int machine_complete(const struct options *options, struct machine *machine);

#endif
