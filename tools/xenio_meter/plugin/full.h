/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one way into tools/xenio_cache/plugin, whose full model of a machine can
 * replace cache.h's.  The build links it in if that folder is there.  These are
 * direct calls, so that link-time optimisation sees through them.
 */
#ifndef METER_FULL_H
#define METER_FULL_H

#include "options.h"

#ifdef HAVE_FULL_MODEL

/*
 * The first takes each option that is not the meter's, and any such enables the
 * model.  The second follows the last.  Both return 0, or what fail() does.
 */
int full_option(const char *option);
int full_init(const struct options *options);

/* The rest are for when this is true. */
extern bool full_enabled;

void full_instrument(struct qemu_plugin_tb *tb);
/* @instructions are all that the CPU has begun. */
void full_access(unsigned cpu, uint32_t block, uint64_t instructions,
                 uint64_t line, bool store);

/* These two need every vCPU to be paused. */
void full_start(void);
/* Takes a command that is not the meter's.  Returns NULL, or what is wrong. */
const char *full_command(const char *command, FILE *out);

#else

#define full_option(option) \
    fail("%s: unknown option; this plugin was built without tools/xenio_cache", option)
#define full_init(options)         0
#define full_enabled               false
#define full_instrument(tb)        ((void)0)
#define full_access(...)           ((void)0)
#define full_start()               ((void)0)
#define full_command(command, out) NULL

#endif

#endif
