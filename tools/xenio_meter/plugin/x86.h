/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The little that the meter must know of an instruction as it is translated.
 */
#ifndef METER_X86_H
#define METER_X86_H

#include <qemu-plugin.h>

struct instruction {
    bool is_pause;
    bool is_vmrun;
    /* Each round of a rep makes this many accesses of this kind.  Else zero. */
    unsigned round_accesses;
    enum qemu_plugin_mem_rw round_kind;
};

/* These run on a vCPU's thread, and this one first. */
void x86_init(void);

struct instruction x86_decode(const struct qemu_plugin_insn *insn);

/*
 * Whether the block being translated goes on with an instruction that was cut
 * short.  EFLAGS.RF says so.  QEMU translates a block apart for each value of
 * that flag, so the answer holds whenever the block runs.
 */
bool x86_is_resuming(void);

#endif
