// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "x86.h"

#define MAX_BYTES 15
#define EFLAGS_RF (1u << 16)

enum {
    REPNE = 0xf2, REP = 0xf3, NOP = 0x90,
    /* The forms for bytes.  The next opcode is for wider operands. */
    INS = 0x6c, OUTS = 0x6e, MOVS = 0xa4, CMPS = 0xa6,
    STOS = 0xaa, LODS = 0xac, SCAS = 0xae,
};

static struct qemu_plugin_register *eflags;

void x86_init(void)
{
    g_autoptr(GArray) registers = qemu_plugin_get_registers();

    for (unsigned i = 0; i < registers->len; i++) {
        const qemu_plugin_reg_descriptor *each =
            &g_array_index(registers, qemu_plugin_reg_descriptor, i);

        if (!strcmp(each->name, "eflags")) {
            eflags = each->handle;
        }
    }
    g_assert(eflags);
}

bool x86_is_resuming(void)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint32_t value;

    qemu_plugin_read_register(eflags, bytes);
    memcpy(&value, bytes->data, sizeof(value));
    return value & EFLAGS_RF;
}

/* Outside 64-bit mode, REX's bytes are whole instructions, and never lead one. */
static bool is_prefix(uint8_t byte)
{
    static const uint8_t legacy[] = {
        0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, REPNE, REP
    };

    return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

static struct instruction rounds_of(unsigned accesses, enum qemu_plugin_mem_rw kind)
{
    return (struct instruction){ .round_accesses = accesses, .round_kind = kind };
}

struct instruction x86_decode(const struct qemu_plugin_insn *insn)
{
    static const uint8_t vmrun[] = { 0x0f, 0x01, 0xd8 };
    uint8_t bytes[MAX_BYTES];
    size_t size = qemu_plugin_insn_data(insn, bytes, sizeof(bytes));
    bool repeats = false;
    size_t at;

    for (at = 0; at < size && is_prefix(bytes[at]); at++) {
        repeats |= bytes[at] == REP || bytes[at] == REPNE;
    }
    if (size - at == sizeof(vmrun) && !memcmp(bytes + at, vmrun, sizeof(vmrun))) {
        return (struct instruction){ .is_vmrun = true };
    }
    if (!repeats || at + 1 != size) {
        return (struct instruction){ 0 };
    }
    switch (bytes[at] & ~1) {
    case MOVS:
    case STOS:
        return rounds_of(1, QEMU_PLUGIN_MEM_W);
    case LODS:
    case SCAS:
    case OUTS:
        return rounds_of(1, QEMU_PLUGIN_MEM_R);
    case CMPS:
        return rounds_of(2, QEMU_PLUGIN_MEM_R);
    case INS:   /* QEMU tries the store before it reads the port */
        return rounds_of(2, QEMU_PLUGIN_MEM_W);
    default:
        return (struct instruction){
            .is_pause = size == 2 && bytes[0] == REP && bytes[1] == NOP
        };
    }
}
