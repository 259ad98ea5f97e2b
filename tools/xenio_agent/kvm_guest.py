"""`lab-guest` on a KVM host: a guest with vhost-net, set up as for speed.

Its tap has a vif's name, so that one script can tune or filter either kind of host.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

from .kvm import RECORD, SOCKET
from .port import PORT_NAME

LOGS = Path("/lab/logs")
HUGE_PAGE, PAGE = 2 << 20, 4096
FRAME_BITS = 55  # of an entry of /proc/PID/pagemap
# A descheduled CPU would fail Linux's checks of the timer and of the TSC.
KERNEL_ARGS = "console=ttyS0 loglevel=5 no_timer_check tsc=reliable"


def settings(lines: list[str]) -> dict[str, int]:
    """The few lines of an xl.cfg that mean something here."""
    given = {"vcpus": 1, "memory": 256}
    for line in lines:
        if found := re.fullmatch(r"\s*(vcpus|memory)\s*=\s*([1-9]\d*)\s*", line):
            given[found[1]] = int(found[2])
        elif not re.fullmatch(r"""\s*type\s*=\s*["']pvh["']\s*""", line):
            raise ValueError(f'a KVM guest takes only vcpus=, memory= and type="pvh", not {line}')
    return given


def command(name: str, number: int, vcpus: int, memory: int) -> list[str]:
    tap = f"tap,id=nic,ifname=vif{number}.0,script=no,downscript=no,vhost=on"
    # A kick by a port needs no decoding of the guest's instruction, as one by memory does.
    nic = f"virtio-net-pci,netdev=nic,romfile=,mac=00:16:3e:00:00:{number:02x},modern-pio-notify=on"
    if vcpus > 1:
        tap += f",queues={vcpus}"
        nic += f",mq=on,vectors={2 * vcpus + 2}"
    return [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot", "-daemonize"),
        *("-name", name, "-pidfile", f"/run/kvm/{name}.pid"),
        *("-machine", "q35,accel=kvm,memory-backend=ram", "-cpu", "host,+invtsc"),
        *("-smp", str(vcpus), "-m", str(memory)),
        *("-object", f"memory-backend-memfd,id=ram,size={memory}M,hugetlb=on,prealloc=on"),
        *("-kernel", "/lab/kernel/vmlinux", "-initrd", "/lab/boot/guest.cpio"),
        *("-append", f"{KERNEL_ARGS} name={name} number={number}"),
        *("-serial", f"file:{LOGS}/guest-{name}.log"),
        *("-netdev", tap, "-device", nic),
        *("-device", "virtio-serial-pci,max_ports=2"),
        *("-chardev", f"socket,id=agent,path={SOCKET.format(name)},server=on,wait=off"),
        *("-device", f"virtserialport,chardev=agent,name={PORT_NAME}"),
    ]


def huge_pages(process: Path) -> list[int]:
    """Their physical addresses, which never change. The meter tells guests apart by them."""
    spans = re.findall(r"^(\w+)-(\w+) .*memfd:memory-backend", (process / "maps").read_text(), re.M)
    pages = []
    with open(process / "pagemap", "rb", buffering=0) as pagemap:
        for start, end in spans:
            for address in range(int(start, 16), int(end, 16), HUGE_PAGE):
                pagemap.seek(8 * address // PAGE)
                pages.append(int.from_bytes(pagemap.read(8), "little") % (1 << FRAME_BITS) * PAGE)
    return pages


def create(name: str, number: int, lines: list[str]) -> None:
    subprocess.run(command(name, number, **settings(lines)), check=True)
    subprocess.run(["ip", "link", "set", f"vif{number}.0", "master", "xenbr0", "up"], check=True)
    process = Path("/proc", Path(f"/run/kvm/{name}.pid").read_text().strip())
    record = {"name": name, "number": number, "pages": huge_pages(process)}
    (LOGS / RECORD.format(name)).write_text(json.dumps(record))


if __name__ == "__main__":
    try:
        create(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"lab-guest: {error}")
