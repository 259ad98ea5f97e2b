"""Loads the filter.

It is attached by tcx, and not through a qdisc. So it runs before any tc filter, leaves the ingress
qdisc to the administrator, outlasts this process and any flush of tc or nftables, and ends with
the device.
"""

import socket

from .. import XenioError
from ..libbpf import HOME, BpfObject, check

PROGRAM = f"{HOME}/vif-lock.bpf.o"
BPF_TCX_INGRESS = 46
BPF_F_BEFORE = 1 << 3


def attach(device: str, allowed: bytes, path: str = PROGRAM) -> None:
    try:
        index = socket.if_nametoindex(device)
    except OSError:
        raise XenioError(f"there is no device {device}") from None
    with BpfObject(path, ".rodata", allowed) as file:
        [program] = map(file.lib.bpf_program__fd, file.programs())
        attached = not file.lib.bpf_prog_attach(program, index, BPF_TCX_INGRESS, BPF_F_BEFORE)
        check(attached, f"attach the filter to {device}")
