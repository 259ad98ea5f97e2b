"""A guest's second vif, which the test drives. dom0 sends each of its frames straight back."""

import re
import shlex
import time
from collections.abc import Sequence
from random import Random

from xenio_lab import Guest, Host

from . import netif, remote, stock
from .driver import SECONDS, Driver

NUMBER = 1
DRIVER = "/sys/bus/xen-backend/drivers/vif"


def describe(frames: Sequence[bytes], expected: Sequence[bytes]) -> str:
    """Where two lists of frames first differ."""
    for index, (frame, wanted) in enumerate(zip(frames, expected, strict=False)):
        if frame != wanted:
            pairs = enumerate(zip(frame, wanted, strict=False))
            byte = next((at for at, (one, other) in pairs if one != other), "the end")
            return f"frame {index} has {len(frame)} bytes for {len(wanted)}, and differs at {byte}"
    return f"{len(frames)} frames came back, not {len(expected)}"


class Vif:
    def __init__(self, host: Host, guest: Guest):
        self.host = host
        domid = guest.domid()
        self.name, self._device = f"vif{domid}.{NUMBER}", f"vif-{domid}-{NUMBER}"
        self.files = f"/sys/class/net/{self.name}"
        self.xenio = False
        """Whether netback is xenio's, on or off."""
        self.spoilt = True
        """Whether the next user needs a new vif."""

        guest.succeed("echo 0 > /sys/bus/xen/drivers_autoprobe")  # keeps netfront away
        # Without a lasting filter, each new vif's would make Linux patch its receive path under
        # traffic, which QEMU can get wrong.
        host.succeed(
            "modprobe -a sch_ingress cls_matchall act_mirred; "
            "tc qdisc add dev lo clsact; tc filter add dev lo ingress matchall classid 1:1; "
            f"xl network-attach {guest.name} script=/bin/true"
        )
        self.driver = Driver(remote.start(guest, host.outside), NUMBER)

    def close(self) -> None:
        self.driver.remote.close()

    def renew(self, shared_port: bool = False) -> None:
        """Connect to a new vif. A disabled one stays so, however often its frontend reconnects."""
        self.driver.disconnect()
        loop = (
            f"qdisc add dev {self.name} clsact\n"
            f"filter add dev {self.name} ingress protocol all matchall"
            f" action mirred egress redirect dev {self.name}"
        )
        self.host.succeed(
            f"echo {self._device} > {DRIVER}/unbind; echo {self._device} > {DRIVER}/bind; "
            f"echo 1 > /proc/sys/net/ipv6/conf/{self.name}/disable_ipv6; "
            f"tc -batch - <<< {shlex.quote(loop)}; ip link set {self.name} up; "
            f"xenstore-write {self.driver.backend}/hotplug-status connected"
        )
        self.driver.connect(shared_port)
        self.catch_up()
        self.spoilt = False

    def catch_up(self) -> None:
        """Wait until a new frame comes back. For a moment after the carrier comes on, none do."""
        driver, random = self.driver, Random(0)
        deadline = time.monotonic() + SECONDS
        while True:
            assert time.monotonic() < deadline, f"no frame comes back; {self.state()}"
            probe = netif.packet(random, [60], offsets={0: random.randrange(4000)})
            driver.send(probe)
            assert driver.answers(1) == netif.OKAY, f"a good packet fails; {self.state()}"
            while True:
                driver.top_up(1)
                if not (frames := driver.receive(1, seconds=0.5)):
                    break
                if [frames[-1].data] == stock.predict(probe).frames:
                    return

    def numbers(self, *files: str) -> list[int]:
        script = f"cd {self.files}; for file in {' '.join(files)}; do read n < $file; echo $n; done"
        return [int(word) for word in self.host.succeed(script).split()]

    def _debug_file(self) -> str:
        return f"/sys/kernel/debug/xen-netback/{self.name}/io_ring_q0"

    def state(self) -> str:
        """netback's own view, for a failure's message."""
        found = self.host.run(
            f"cd {self.files}; grep -r . carrier xenio/; cat {self._debug_file()}"
        )
        return f"dom0 says of {self.name}:\n{found.out}{found.err}"

    def flood(self, count: int, size: int) -> tuple[int, int]:
        """Send numbered frames from dom0. Returns the bytes that netback holds, and its limit."""
        program = f"""
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.setsockopt(SOL_SOCKET, 32, 1 << 26)  # SO_SNDBUFFORCE
link.bind(("{self.name}", 0))
for number in range({count}):
    try:
        link.send(b"\\xf0" * 14 + number.to_bytes(2) * {(size - 14) // 2}, MSG_DONTWAIT)
    except OSError:
        pass
print(open("{self._debug_file()}").read())
"""
        report = self.host.succeed(f"python3 -IS -c {shlex.quote(program)}")
        found = re.search(r"Rx internal queue: len (\d+) max (\d+)", report)
        assert found, report
        return int(found[1]), int(found[2])

    def await_disabling(self, title: str) -> None:
        self.spoilt = True
        self.driver.remote.flush()
        loop = f'until [ "$(< {self.files}/carrier)" = 0 ]; do '
        loop += f"((SECONDS < {SECONDS})) || exit; sleep 0.1; done"
        assert not self.host.run(loop).status, f"{title}: the vif is not disabled; {self.state()}"

    def check(self, title: str, ring: Sequence[netif.Entry]) -> None:
        """Send these entries at once. All must go as on stock netback."""
        driver, expected = self.driver, stock.predict(ring, self.xenio)
        if self.spoilt:
            self.renew()
        driver.top_up(expected.buffers)
        driver.send(ring)
        marks = driver.answers(len(ring) - expected.marks.count(netif.UNANSWERED))
        if expected.disabled:
            self.await_disabling(title)
            marks = driver.answers(0)

        if marks != expected.marks:
            rows = enumerate(zip(ring, expected.marks, marks, strict=True))
            table = [f"{n:3} {wanted} {got} {entry}" for n, (entry, wanted, got) in rows]
            heading = "entry, stock's response, this one (. okay, E error, x extra, _ none)"
            raise AssertionError("\n".join([title, heading, *table, self.state()]))
        # Frames that came before a fatal one race with the disabling.
        if not expected.disabled:
            frames = [frame.data for frame in driver.receive(expected.buffers)]
            if frames != expected.frames:
                difference = describe(frames, expected.frames)
                raise AssertionError(f"{title}: {difference}; {self.state()}")
