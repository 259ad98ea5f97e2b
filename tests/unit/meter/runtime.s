# SPDX-License-Identifier: GPL-2.0-only
#
# A 64 KiB BIOS that runs program.s in flat 32-bit mode, without paging.
# CPU 0 begins at `main`, and CPU 1, once started, at `second`.

        .set APIC, 0xfee00000
        .set IDT, 0x1000
        .set TRAMPOLINE, 0x8000
        .set DATA, 0x1000000

# Begin a block of code, which the tests can find by name. The jump counts in the part before.
.macro part name
        jmp \name
\name:
.endm

# Tell the test, and halt for good: 2 instructions.
.macro finish
        out %al, $0xe9
        hlt
.endm

# Run `op` on `count` addresses, `stride` apart: 2 + 3 * count instructions.
.macro sweep op, start, count, stride=64
        mov $\start, %esi
        mov $\count, %ecx
.Lsweep\@:
        \op (%esi)
        add $\stride, %esi
        loop .Lsweep\@
.endm

.macro read address:vararg
        mov \address, %eax
.endm

.macro write address:vararg
        mov %eax, \address
.endm

.macro await address, value
.Lawait\@:
        pause
        cmpl $\value, \address
        jne .Lawait\@
.endm

.macro handle vector, handler
        mov $\handler, %eax
        mov %ax, IDT + 8 * \vector
        movw $8, IDT + 8 * \vector + 2
        mov $0x8e00, %ax
        mov %eax, IDT + 8 * \vector + 4
.endm

.macro start_second
        movb $0xea, TRAMPOLINE          # a far jump to the ROM's alias below 1 MiB
        movl $0xf0000000 + real_mode - rom, TRAMPOLINE + 1
        movl $0xc4500, APIC + 0x300     # INIT to the others
        movl $0xc4600 + TRAMPOLINE / 4096, APIC + 0x300
.endm

        .text
rom:
        .code16
real_mode:
        lgdtl %cs:gdt_pointer - rom
        lidtl %cs:idt_pointer - rom
        mov $0x11, %eax
        mov %eax, %cr0
        ljmpl $8, $protected_mode

        .code32
protected_mode:
        mov $16, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        mov $0x7000, %esp
        cmpl $0, APIC + 0x20
        je main
        mov $0x6000, %esp
        jmp second

        .include "program.s"

.ifndef second
second: hlt
.endif

        .balign 64
gdt:    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
gdt_pointer:
        .word 3 * 8 - 1
        .long gdt
idt_pointer:
        .word 256 * 8 - 1
        .long IDT

        .org 0xfff0
        .code16
reset:  jmp real_mode
        .org 0x10000
end:
