/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * RDTSC without the instruction emulator.
 *
 * Xen traps a PV guest's RDTSC where the host's TSC is unreliable, or after a
 * move to a host of another frequency. A network stack reads the clock several
 * times a packet.
 *
 * This handles one case, and does what the emulator would: the plain two-byte
 * instruction, where the guest has not forbidden it, in the 64-bit code segment
 * that Xen provides and no guest can redefine. The bytes are read once, through
 * the guest's page tables. The result is a value that the guest may always
 * have, so changing them under us gains it nothing.
 *
 * Locking: none. It runs on the faulting vCPU.
 */

#include <xen/param.h>
#include <xen/sched.h>
#include <xen/xenio/shortcuts.h>
#include <xen/xenio/verdict.h>

#include <asm/msr.h>
#include <asm/uaccess.h>

#include "../pv/emulate.h"

#define RDTSC   0x310f

static bool __read_mostly opt_fast_rdtsc = XENIO_BUILT_FAST_RDTSC;
#if XENIO_BUILT_FAST_RDTSC /* Otherwise params.c answers to the name. */
boolean_runtime_param("fast-rdtsc", opt_fast_rdtsc);
#endif

bool xenio_fast_rdtsc(struct cpu_user_regs *regs)
{
    const struct vcpu *curr = current;
    uint16_t opcode;

    if ( !curr->domain->arch.vtsc || !ACCESS_ONCE(opt_fast_rdtsc) ||
         regs->cs != FLAT_RING3_CS64 || is_pv_32bit_vcpu(curr) ||
         (curr->arch.pv.ctrlreg[4] & X86_CR4_TSD) ||
         get_guest(opcode, (const uint16_t __user *)regs->rip) ||
         opcode != RDTSC )
        return false;

    msr_split(regs, pv_soft_rdtsc(curr, regs));
    pv_emul_instruction_done(regs, regs->rip + sizeof(opcode));
    xenio_count_shortcut(fast_rdtscs);

    return true;
}
