// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>
#include <string.h>

#include "commands.h"
#include "coremap.h"
#include "engine.h"
#include "macs.h"
#include "ram.h"

#define HEX " %" SCNx64

const char *engine_command(const char *command, FILE *out)
{
    char verb[16] = "", path[128];
    uint64_t n[5];
    int numbers = sscanf(command, "%15s" HEX HEX HEX HEX HEX, verb,
                         &n[0], &n[1], &n[2], &n[3], &n[4]) - 1;

#define IS(name, count) (!strcmp(verb, name) && numbers == (count))
    if (IS("ram", 3)) {
        return ram_add((struct region){ n[0], n[1], (const void *)n[2] });
    } else if (IS("ring", 5)) {
        return engine_add_ring((struct ring){ n[0], n[1], n[2], n[3], n[4], NULL });
    } else if (IS("mac", 2)) {
        return macs_add(n[0], n[1]);
    } else if (IS("map", 2)) {
        return coremap_open(n[0], n[1]);
    } else if (IS("freeze", 0)) {
        return coremap_freeze();
    } else if (IS("thaw", 0)) {
        coremap_thaw();
    } else if (IS("packets", 0)) {
        engine_print(out);
    } else if (sscanf(command, "capture %127[^\n]", path) == 1) {
        return engine_begin_capture(path);
    } else if (IS("progress", 0)) {
        fprintf(out, "%" PRIx64 "\n", spool_packets());
    } else if (IS("finish", 0)) {
        return engine_end_capture();
    } else if (IS("forget", 0)) {
        engine_forget_rings();
        coremap_forget();
        macs_forget();
        ram_forget();
    } else {
        return "unknown command";
    }
    return NULL;
}
