// SPDX-License-Identifier: GPL-2.0-only
/*
 * An unarmed plugin has no translation callback, and costs nothing.  To arm,
 * the code that is already translated must go.  Only qemu_plugin_reset() can
 * bring that about, and only from a vCPU's thread.
 *
 * Registering a callback wakes every vCPU, so that chance comes at once.  But
 * under -icount one thread runs them all, and it reports no wakes.  The chance
 * is then its next translation.
 */
#include <stdatomic.h>

#include "arm.h"
#include "count.h"

enum state { UNARMED, REQUESTED, RESETTING, ARMED };

static _Atomic enum state state;
static qemu_plugin_id_t plugin;

static void on_translate(qemu_plugin_id_t id, struct qemu_plugin_tb *tb);

/* Runs while no vCPU does.  The reset has dropped every callback. */
static void on_reset(qemu_plugin_id_t id)
{
    count_arm(id);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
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
    if (arm_done()) {
        count_instrument(tb);
    } else {
        on_resume(id, 0);
    }
}

void arm_init(qemu_plugin_id_t id)
{
    plugin = id;
    qemu_plugin_register_vcpu_resume_cb(id, on_resume);
}

void arm_request(void)
{
    if (advance(UNARMED, REQUESTED)) {
        qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
    }
}

bool arm_done(void)
{
    return state == ARMED;
}
