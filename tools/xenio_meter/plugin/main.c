// SPDX-License-Identifier: GPL-2.0-only
/*
 * The meter's QEMU plugin: its set-up.
 */
#include <string.h>

#include "arm.h"
#include "control.h"
#include "full.h"
#include "options.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id,
                                           const qemu_info_t *info,
                                           int argc, char **argv)
{
    struct options options = { 0 };
    struct cache *cache = NULL;
    int error;

    if (!info->system_emulation || strcmp(info->target_name, "x86_64")) {
        return fail("this plugin is for qemu-system-x86_64");
    }
    if (options_parse(argc, argv, &options) || full_init(&options)) {
        return -1;
    }
    if ((int)options.cpus != info->system.max_vcpus) {
        return fail("llcs= lists %u CPUs, but the machine has %d",
                    options.cpus, info->system.max_vcpus);
    }

    if ((!options.no_caches && !full_enabled &&
         !(cache = cache_new(options.llcs, options.sets, options.ways))) ||
        !count_init(options.cpus, options.llc_of_cpu, cache)) {
        return fail("out of memory");
    }
    arm_init(id);
    error = control_start(options.socket);
    if (error) {
        return fail("cannot listen on %s: %s", options.socket, strerror(error));
    }
    return 0;
}
