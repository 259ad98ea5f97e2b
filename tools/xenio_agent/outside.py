"""The host beyond the NIC.

This is the first process of the lab's own network and process namespaces, and QEMU
is its child. When the lab's socket closes it exits, and the kernel then removes QEMU,
the tap and whatever a job left running, however the lab ended.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading

from .runner import Runner
from .switch import Link, Switch, spawn

TAP = "eth0"
ADDRESS = "192.0.2.2"
MAC = "52:54:00:00:00:02"
# A namespace inherits this machine's congestion control, which decides how frames are batched
# and so what each costs. The route fixes it at Debian's default.
SET_UP = f"""
    ip link set lo up
    ip tuntap add {TAP} mode tap vnet_hdr "$@"
    ip link set {TAP} address {MAC} up
    ip address add {ADDRESS}/24 dev {TAP} noprefixroute
    ip route add 192.0.2.0/24 dev {TAP} congctl cubic
"""


def main() -> None:
    descriptor, scratch, *qemu = sys.argv[1:]
    connection = socket.socket(fileno=int(descriptor))
    # QEMU can open the tap only with the flag that it was made with.
    flags = ["multi_queue"] if any(re.match("tap,.*,queues=", word) for word in qemu) else []
    if subprocess.run(["sh", "-ec", SET_UP, "sh", *flags], check=False).returncode:
        sys.exit("cannot make a tap device; /dev/net/tun must exist, and be open to this user")
    emulator = subprocess.Popen(qemu, stdin=subprocess.DEVNULL)
    switch = Switch(lambda _: runner)
    runner: Runner = Runner(switch.deliver)
    done = threading.Event()

    def serve() -> None:
        switch.serve(Link(connection.sendall), connection.makefile("rb"), "the lab")
        shutil.rmtree(scratch, ignore_errors=True)
        done.set()

    def watch() -> None:
        emulator.wait()
        done.set()

    spawn(serve)
    spawn(watch)
    done.wait()
    os._exit(0)


if __name__ == "__main__":
    main()
