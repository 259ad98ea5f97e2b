# SPDX-License-Identifier: GPL-2.0-only
#
# CPU 1 plays dom0 and Xen: it drives a virtio NIC in PCI slot 2, and keeps a core map.
# CPU 0 plays domain 5. The map has it on CPU 1 until the first frame has come.
# After eight more frames, each CPU reads the ten lines of four of them.

        .set PORTS, 0xc000
        .set QUEUE, 0x20000
        .set AVAILABLE, QUEUE + 0x4000          # the lab's QEMU gives every queue 1,024 entries
        .set USED, QUEUE + 0x5000
        .set MAP, 0x30000
        .set ROW, MAP + 0x400 + 64
        .set GO, 0x9000

.macro put port, value, register
        mov $\port, %dx
        mov $\value, \register
        out \register, %dx
.endm

.macro configure register, value
        put 0xcf8, 0x80001000 + \register, %eax
        put 0xcfc, \value, %eax
.endm

.macro read_frames first
        .irp n, 0, 1, 2, 3
        sweep read, "DATA + 0x1000 * (\first + \n)", 10
        .endr
.endm

main:   start_second
        await GO, 1
        part guest_reads
        read_frames 5
        finish

second: cmpl $1 << 24, APIC + 0x20              # any further CPUs start here too
        je driver
        hlt

driver: configure 0x10, PORTS
        configure 0x04, 5                       # ports and DMA on
        put PORTS + 8, QUEUE >> 12, %eax
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8
        movl $DATA + 0x1000 * \n, QUEUE + 16 * \n
        movl $2048, QUEUE + 16 * \n + 8
        movw $2, QUEUE + 16 * \n + 12           # the NIC may write it
        movw $\n, AVAILABLE + 4 + 2 * \n
        .endr
        movw $9, AVAILABLE + 2
        put PORTS + 18, 7, %al                  # the driver is ready

        .set field, MAP
        .irp value, 0x50414d58, 1, 0x40, 100, 0x400, 64, 16
        movl $\value, field
        .set field, field + 4
        .endr
        movw $1, MAP + 0x40 + 2 * 5
        movl $0x03000001, ROW
        movl $5 << 16, ROW + 4
        out %al, $0xe9

        await USED + 2, 1                       # the index, and a zero after it
        movw $0, ROW
        out %al, $0xe9
        await USED + 2, 9
        part driver_reads
        read_frames 1
        movl $1, GO
switch: hlt
