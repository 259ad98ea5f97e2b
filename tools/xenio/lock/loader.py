"""Loads the filter, through libbpf.

It is attached by tcx, and not through a qdisc. So it runs before any tc filter, leaves the ingress
qdisc to the administrator, outlasts this process and any flush of tc or nftables, and ends with
the device.
"""

import ctypes
import os
import socket
from ctypes import c_char_p, c_size_t, c_void_p

from .. import XenioError

PROGRAM = "/usr/lib/xenio/vif-lock.bpf.o"
LIBRARY = "libbpf.so.1"
BPF_TCX_INGRESS = 46
BPF_F_BEFORE = 1 << 3


def _library() -> ctypes.CDLL:
    try:
        lib = ctypes.CDLL(LIBRARY, use_errno=True)
    except OSError as error:
        raise XenioError(f"cannot load {LIBRARY}; install libbpf1") from error
    lib.bpf_object__open.restype = c_void_p
    lib.bpf_object__find_map_by_name.restype = c_void_p
    lib.bpf_object__next_program.restype = c_void_p
    lib.bpf_map__set_initial_value.argtypes = [c_void_p, c_char_p, c_size_t]
    lib.libbpf_set_print(None)  # it would say much more than xl can pass on
    return lib


def _check(succeeded: object, what: str) -> None:
    if not succeeded:
        raise XenioError(f"cannot {what}: {os.strerror(ctypes.get_errno())}")


def attach(device: str, allowed: bytes, path: str = PROGRAM) -> None:
    try:
        index = socket.if_nametoindex(device)
    except OSError:
        raise XenioError(f"there is no device {device}") from None
    lib = _library()
    file = c_void_p(lib.bpf_object__open(os.fsencode(path)))
    _check(file, f"read {path}")
    try:
        data = lib.bpf_object__find_map_by_name(file, b".rodata")
        filled = data and not lib.bpf_map__set_initial_value(data, allowed, len(allowed))
        _check(filled, f"put the addresses in {path}")
        _check(not lib.bpf_object__load(file), f"load {path} into the kernel")
        program = lib.bpf_program__fd(c_void_p(lib.bpf_object__next_program(file, None)))
        attached = not lib.bpf_prog_attach(program, index, BPF_TCX_INGRESS, BPF_F_BEFORE)
        _check(attached, f"attach the filter to {device}")
    finally:
        lib.bpf_object__close(file)
