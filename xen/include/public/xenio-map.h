/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The core map: where each vCPU is.
 *
 * Xen writes it, and dom0 maps it read-only from DOMID_XEN. It is a header, an
 * index by domain id, and a row for each vCPU. To look a vCPU up:
 *
 *  1. Its row is index[domid] + vcpu. Check that against nr_rows.
 *  2. Read the row's word with one 64-bit load.
 *  3. Believe it only if it is VALID and names that domain and vCPU.
 *
 * So a reader needs no lock, even while domains come and go. A domain's rows
 * stop naming it when it begins to die, before its id can be used again.
 *
 * Within a version, fields and flags may be added but none changes. Take sizes
 * and offsets from the header. The includer provides the uintN_t types.
 */

#ifndef __XEN_PUBLIC_XENIO_MAP_H__
#define __XEN_PUBLIC_XENIO_MAP_H__

#define XENIO_MAP_MAGIC     0x50414d58 /* "XMAP" */
#define XENIO_MAP_VERSION   1

struct xenio_map_header {
    uint32_t magic;
    uint32_t version;
    uint32_t index_offset;      /* in bytes, of uint16_t index[nr_domids] */
    uint32_t nr_domids;
    uint32_t rows_offset;       /* in bytes */
    uint32_t row_size;          /* in bytes; a row begins with its word */
    uint32_t nr_rows;
    /* Those above never change. */
    uint32_t left_out;          /* living domains that found the map full */
};

#define XENIO_ROW_VALID     (1U << 0)
#define XENIO_ROW_RUNNING   (1U << 1)
/* The NIC side touched it last, not the scheduler: cpu is where it will wake. */
#define XENIO_ROW_BY_NIC    (1U << 2)
/* Co-scheduling keeps it in one LLC with its work, so steering leaves it be. */
#define XENIO_ROW_HOMED     (1U << 3)

union xenio_map_row {
    uint64_t word;
    struct {
        uint16_t cpu;           /* where it runs, or last ran */
        uint8_t llc;            /* that CPU's, as in hypfs's /xenio/llcs */
        uint8_t flags;
        uint16_t vcpu;
        uint16_t domid;
    } f;
};

/*
 * Two physdev_op commands, for a PV hardware domain. Other PV domains get
 * -EPERM. HVM and PVH ones get -ENOSYS, as all do from other hypervisors.
 */

/* Where the map is. Its frames are contiguous, and never move. */
#define PHYSDEVOP_xenio_get_map 0x7800
struct physdev_xenio_get_map {
    /* OUT */
    uint64_t mfn;
    uint32_t nr_frames;
    uint16_t domid;             /* the caller's own */
    uint16_t pad;
};

/*
 * Packets for a sleeping vCPU are in this CPU's cache: wake it there.
 *
 * -EINVAL: no such CPU, or pad is not 0.
 * -ESRCH:  no such vCPU.
 * -EBUSY:  it is not asleep, or the cpupools are changing.
 * -EACCES: its affinity, its cpupool or co-scheduling keeps it elsewhere.
 */
#define PHYSDEVOP_xenio_wake_hint 0x7801
struct physdev_xenio_wake_hint {
    /* IN */
    uint16_t domid;
    uint16_t vcpu;
    uint16_t cpu;
    uint16_t pad;
};

#endif /* __XEN_PUBLIC_XENIO_MAP_H__ */
