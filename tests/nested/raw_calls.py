"""Raw hypercalls, and domains with nothing in them. Runs in dom0, or in a guest."""

import ctypes
import errno
import fcntl
import os
import struct
import sys
import time

HYPERCALL, MMAPBATCH_V2 = 0x305000, 0x205004
PHYSDEV_OP, GET_MAP, WAKE_HINT = 33, 0x7800, 0x7801
XENOPROF_OP = 31
DOMID_XEN = 0x7FF2
PAGE, PROT_READ, PROT_WRITE, MAP_SHARED = 4096, 1, 2, 1
LIBC = ctypes.CDLL(None)
LIBC.mmap.restype = ctypes.c_void_p


def privcmd(request, *words):
    """OK, or the error's name."""
    try:
        fcntl.ioctl(PRIVCMD, request, (ctypes.c_uint64 * 6)(*words))
    except OSError as error:
        return errno.errorcode[error.errno]
    return "OK"


def physdev_op(command, *fields):
    argument = (ctypes.c_uint16 * 8)(*fields)
    return privcmd(HYPERCALL, PHYSDEV_OP, command, ctypes.addressof(argument))


def find():
    return physdev_op(GET_MAP)


def hint(*fields):
    return physdev_op(WAKE_HINT, *fields)


def xenoprof_op(command):
    argument = (ctypes.c_uint32 * 32)(1)
    return privcmd(HYPERCALL, XENOPROF_OP, command, ctypes.addressof(argument))


def map_frames(first, count, writable=0):
    """Frames of Xen's, or None if it refuses."""
    protection = PROT_READ | PROT_WRITE * writable
    address = LIBC.mmap(None, ctypes.c_size_t(count * PAGE), protection, MAP_SHARED, PRIVCMD, 0)
    frames = (ctypes.c_uint64 * count)(*range(first, first + count))
    errors = (ctypes.c_int * count)()
    lists = map(ctypes.addressof, (frames, errors))
    if privcmd(MMAPBATCH_V2, count | DOMID_XEN << 32, address, *lists) != "OK" or any(errors):
        return None
    return ctypes.string_at(address, count * PAGE)


def attach(mfn, writable):
    page = map_frames(mfn, 1, writable)
    return page[:4].decode() if page else "refused"


def rows(domid):
    """How many valid rows, anywhere in the map, name a domain."""
    where = (ctypes.c_uint32 * 4)()
    privcmd(HYPERCALL, PHYSDEV_OP, GET_MAP, ctypes.addressof(where))
    pages = map_frames(where[0], where[2])
    start, size, count = struct.unpack_from("3I", pages, 16)
    words = [struct.unpack_from("3xB2xH", pages, start + size * row) for row in range(count)]
    return sum(flags & 1 for flags, owner in words if owner == domid)


def control():
    xc = ctypes.CDLL("libxenctrl.so.4.20", use_errno=True)
    xc.xc_interface_open.restype = ctypes.c_void_p
    return xc, ctypes.c_void_p(xc.xc_interface_open(None, None, 0))


def configuration(vcpus, pool=0):
    """struct xen_domctl_createdomain, for PV: vCPUs, ports, grant and maptrack frames, version."""
    return (ctypes.c_uint32 * 32)(*[0] * 7, vcpus, 63, 1, 0, 1, 0, 0, pool)


def create(count, vcpus):
    """Returns their ids."""
    xc, handle = control()
    domids = []
    for _ in range(count):
        domid = ctypes.c_uint32()
        failed = xc.xc_domain_create(handle, ctypes.byref(domid), configuration(vcpus))
        if failed or xc.xc_domain_max_vcpus(handle, domid, vcpus):
            sys.exit(f"domain {len(domids) + 1}: {os.strerror(ctypes.get_errno())}")
        domids.append(domid.value)
    return " ".join(map(str, domids))


def destroy(*domids):
    xc, handle = control()
    return sum(not xc.xc_domain_destroy(handle, domid) for domid in domids)


def churn(cpu, pool):
    """Until /run/enough exists, create domains, pin them to a CPU, and destroy them."""
    xc, handle = control()
    tally = dict.fromkeys(["created", "not-created", "pinned", "not-pinned", "destroyed"], 0)
    print("churning", flush=True)
    while not os.path.exists("/run/enough"):
        domid = ctypes.c_uint32()
        if xc.xc_domain_create(handle, ctypes.byref(domid), configuration(8, pool)):
            tally["not-created"] += 1
            time.sleep(0.01)
            continue
        tally["created"] += 1
        assert not xc.xc_domain_max_vcpus(handle, domid, 8)
        for vcpu in range(8):
            hard, soft = ((ctypes.c_uint64 * 16)(1 << cpu) for _ in range(2))
            refused = xc.xc_vcpu_setaffinity(handle, domid, vcpu, hard, soft, 1)
            tally["not-pinned" if refused else "pinned"] += 1
        tally["destroyed"] += not xc.xc_domain_destroy(handle, domid)
        if pool:
            time.sleep(0.03)  # its last CPU can leave only while it is empty
    return "\n".join(f"{name} {count}" for name, count in tally.items())


if __name__ == "__main__":
    PRIVCMD = os.open("/dev/xen/privcmd", os.O_RDWR)
    print(globals()[sys.argv[1]](*map(int, sys.argv[2:])))
