// SPDX-License-Identifier: GPL-2.0-only
/*
 * An unarmed plugin has no translation callback, and costs nothing.  To arm,
 * the code that is already translated must go.  Only qemu_plugin_reset() can
 * bring that about, and only from a vCPU's thread.
 *
 * There is no way back: QEMU 7.2's reset leaves its plugin lock held.
 */
#include <stdatomic.h>

#include "arm.h"
#include "count.h"

enum state { UNARMED, REQUESTED, RESETTING, ARMED };

static _Atomic enum state state;

/*
 * QEMU 7.2 leaves a vCPU pointing at the memory callbacks of a block's last
 * instruction, and frees those when its code buffer fills.  The next interrupt
 * then follows the pointer.  The plugin API cannot clear it, but a QEMU that is
 * built with modules, as Debian's is, exports the internals that can.
 */
struct CPUState;
extern struct CPUState *qemu_get_cpu(int index) __attribute__((weak));
extern void qemu_plugin_disable_mem_helpers(struct CPUState *cpu)
    __attribute__((weak));

/* Runs while no vCPU does. */
static void on_flush(qemu_plugin_id_t id)
{
    (void)id;
    if (!qemu_get_cpu || !qemu_plugin_disable_mem_helpers) {
        return;
    }
    for (int i = 0; i < qemu_plugin_n_max_vcpus(); i++) {
        struct CPUState *cpu = qemu_get_cpu(i);

        if (cpu) {
            qemu_plugin_disable_mem_helpers(cpu);
        }
    }
}

static void on_reset(qemu_plugin_id_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, count_instrument);
    qemu_plugin_register_flush_cb(id, on_flush);
    state = ARMED;
}

static bool advance(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void on_resume(qemu_plugin_id_t id, unsigned index)
{
    (void)index;
    if (advance(REQUESTED, RESETTING)) {
        qemu_plugin_reset(id, on_reset);
    }
}

static void on_translate(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
    (void)tb;
    on_resume(id, 0);
}

/* Under -icount one thread runs every vCPU, and it reports no resumes. */
extern int use_icount __attribute__((weak));

void arm_init(qemu_plugin_id_t id)
{
    if (&use_icount && use_icount) {
        qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    }
    qemu_plugin_register_vcpu_resume_cb(id, on_resume);
}

void arm_request(void)
{
    advance(UNARMED, REQUESTED);
}

bool arm_done(void)
{
    return state == ARMED;
}
