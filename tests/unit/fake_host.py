"""A host for the `xenio` command: a fake hypfs and xenstore, and a temporary sysfs tree."""

import errno
import json
import os
import shutil
import struct
from pathlib import Path
from typing import Any

import pytest

from xenio import xenctrl
from xenio.__main__ import run
from xenio.ethtool import Offloads
from xenio.host import Host
from xenio.reading import STATISTICS

# It clears a terminal, is markup, ends a label and a line, and runs a command.
AWKWARD_NAME = "a\x1b[2J[bold]\"}\\\n'$(false)\u202e"


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def table(*lines: str) -> str:
    return "".join("\t".join(line.split()).replace("~", " ") + "\n" for line in lines)


def core_map(rows, version=1, left_out=0):
    """Two pages. `rows` has (cpu, llc, flags) by domid, for vCPU 0."""
    pages = bytearray(8192)
    struct.pack_into("<8I", pages, 0, 0x50414D58, version, 64, 100, 4096, 64, 8, left_out)
    for row, (domid, state) in enumerate(rows.items(), start=1):
        struct.pack_into("<H", pages, 64 + 2 * domid, row)
        struct.pack_into("<HBBHH", pages, 4096 + 64 * row, *state, 0, domid)
    return pages


class FakeXen:
    """hypfs and xenstore."""

    def __init__(self) -> None:
        self.names = {0: "Domain-0", 3: "web"}
        self.domains = {domid: {"cosched": "default", "steal": "default"} for domid in (0, 3, 4)}
        self.domains[0]["steal"] = "on"
        self.refusals: dict[tuple[str, str], BaseException] = {}
        self.writes: list[tuple[str, str]] = []
        self.pages = core_map({0: (1, 0, 3), 3: (4, 0, 1)})
        self.files = {
            "/buildinfo/version/major": "4",
            "/buildinfo/version/minor": "17",
            "/buildinfo/version/extra": ".5",
            "/params/cosched": "on",
            "/params/steal": "on",
            "/params/boost": "on",
            "/params/cosched-rule": "share",
            "/params/cosched-events": "150",
            "/params/cosched-followers": "1024",
            "/params/cosched-wait-us": "2000",
            "/params/skip-flush": "1",
            "/params/fast-rdtsc": "0",
            "/params/keep-walks": "1",
            "/params/halt-in-place": "1",
            "/xenio/version": "1",
            "/xenio/refusal": "the reason, in Xen's words",
            "/xenio/llc-source": "cpuid",
            "/xenio/llcs": table("llc cpus", "0 0-1,4", "1 -", "2 3"),
            "/xenio/pools": table(
                "pool scheduler active reason", "0 credit2 1 -", "1 null 0 no~adapter"
            ),
            "/xenio/vcpus": table(
                "domid vcpu cpu llc running io backend home peer_domid peer_vcpu lent borrowed",
                "0 0 1 0 1 1 1 0 3 0 0 70",
                "3 0 4 0 0 1 0 0 0 0 0 0",
                "4 0 3 2 0 0 0 - - - 0 0",
            ),
            "/xenio/map": table("version mfn frames rows left_out", "1 500 2 8 0"),
            "/xenio/counters": table("name value", "pairs 1", "refused_affinity 7"),
        }

    def read(self, path: str) -> str:
        if path == "/xenio/domains":
            rows = (f"{d} {s['cosched']} {s['steal']}" for d, s in self.domains.items())
            return table("domid cosched steal", *rows)
        if path not in self.files:
            raise failure(errno.ENOENT)
        return self.files[path]

    def write(self, path: str, value: str) -> None:
        name = path.removeprefix("/params/")
        if (name, value) in self.refusals:
            raise self.refusals[name, value]
        self.writes.append((name, value))
        if name.endswith("-dom"):
            domid, setting = value.split(":")
            self.domains[int(domid)][name.removesuffix("-dom")] = setting
        else:
            assert path in self.files
            self.files[path] = value

    def domain_name(self, domid: int) -> str:
        if domid not in self.names:
            raise failure(errno.ENOENT)
        return self.names[domid]


class FakeControl:
    """libxenctrl. A domain has one vCPU, which may run anywhere, until a test says otherwise."""

    def __init__(self, xen: FakeXen) -> None:
        self.xen = xen
        self.paused: set[int] = set()
        self.caps: dict[int, int] = {}
        self.affinities: dict[int, list[xenctrl.Affinity]] = {}
        self.vcpus: dict[tuple[int, int], xenctrl.Vcpu] = {}
        self.cpus = [0, 1, 3, 4]

    def _affinities(self, domid):
        return self.affinities.get(domid, [xenctrl.Affinity(set(range(1024)), set(range(1024)))])

    def domains(self):
        return {
            d: xenctrl.Domain(d in self.paused, len(self._affinities(d)), 0)
            for d in self.xen.domains
        }

    def vcpu(self, domid, vcpu):
        return self.vcpus.get((domid, vcpu), xenctrl.Vcpu(1, False, 0))

    def scheduling(self, domid):
        return xenctrl.Scheduling("credit2", 256, self.caps.get(domid, 0))

    def affinity(self, domid, vcpu):
        masks = self._affinities(domid)
        return masks[min(vcpu, len(masks) - 1)]

    def pools(self):
        return {0: set(self.cpus), 1: {7, 8}}


class FakeEthtool(dict):
    def offloads(self, device):
        return self.get(device, Offloads([], []))

    def receive_ring(self, device):
        return 512, 4096


class FakeHost(Host):
    def __init__(self, sysfs: Path, capsys: pytest.CaptureFixture[str]) -> None:
        super().__init__(str(sysfs), proc=str(sysfs / "proc"), locks=str(sysfs), etc=str(sysfs))
        self.sysfs, self.capsys, self.xen = sysfs, capsys, FakeXen()
        self.root = True
        self.control, self.ethtool, self.qdiscs = FakeControl(self.xen), FakeEthtool(), "[]"
        self.filters: dict[tuple[str, str], str] = {}
        self.events: dict[str, dict[str, int]] = {}
        self.hypfs_error: OSError | None = None
        self.xenstore_error: OSError | None = None
        files = {"module/bridge/parameters/xenio_mode": "auto", "class/net/eth0/mtu": 1500}
        for name in ("br0", "br1"):
            state = {"mode": "auto", "fast": 90, "slow_flood": 3, "slow_net_filter": 0}
            files |= {f"class/net/{name}/xenio/{key}": value for key, value in state.items()}
            files[f"class/net/{name}/bridge/stp_state"] = 0
        files["module/xen_netback/parameters/xenio"] = "on"
        files["module/xen_netback/parameters/xenio_steer"] = "on"
        files["module/xen_netback/parameters/xenio_gather"] = "on"
        files["module/xen_netback/parameters/xenio_quiet_tx"] = "on"
        files["module/xen_netback/parameters/xenio_copy_large"] = "on"
        files["class/net/bonding_masters"] = ""  # not a device
        files["proc/stat"] = "cpu  0 0 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0 0 0"
        self.write(files)
        for name, copied in (("vif3.0", 12), ("wan", 2**64 - 1)):
            self.note(name, tx_copied=copied, polls=0)

    def note(self, device: str, **counters: int) -> None:
        """Set some of netback's counters."""
        events = self.events.setdefault(device, {"rx_queued": 0, "tx_held": 0})
        events |= counters
        text = "\n".join(f"{name} {count}" for name, count in events.items())
        self.write({"xenio_stats": text}, f"class/net/{device}")

    def write(self, files: dict[str, Any], under: str = "") -> None:
        for name, value in files.items():
            path = self.sysfs / under / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")

    def plug(self, device: str, backend: str, index: int, bridge: str = "br0") -> None:
        """Put a NIC on a bridge, or a vif if `backend` is such as vif-3-0."""
        state = {"ifindex": index, "mtu": 1500, "flags": "0x1003", "carrier": 1}
        self.write(state, f"class/net/{device}")
        self.write({f"{backend}/xenbus/jiffies_eoi_delayed": 0})
        (self.sysfs / f"class/net/{device}/master").symlink_to(f"../{bridge}")
        self.count(device, **dict.fromkeys(STATISTICS, 0))
        (self.sysfs / f"class/net/{device}/device").symlink_to(f"../../../{backend}")
        (self.sysfs / f"class/net/{bridge}/lower_{device}").symlink_to(f"../{device}")

    def unplug(self, device: str, bridge: str = "br0") -> None:
        shutil.rmtree(self.sysfs / f"class/net/{device}")
        (self.sysfs / f"class/net/{bridge}/lower_{device}").unlink()

    def count(self, device: str, **statistics: int) -> None:
        self.write(statistics, f"class/net/{device}/statistics")

    def drop(self, device: str, **causes: tuple[int, int]) -> None:
        """Each cause has its drops into the guest, and out of it."""
        self.note(device)
        rows = {"qdisc": (0, 0), "mtu": (0, 0), "ring": (0, 0)} | causes
        text = "\n".join(f"{cause} {into} {out}" for cause, (into, out) in rows.items())
        self.write({"xenio_drops": text}, f"class/net/{device}")

    def is_root(self) -> bool:
        return self.root

    def open_hypfs(self) -> Any:
        if self.hypfs_error:
            raise self.hypfs_error
        return self.xen

    def open_xenstore(self) -> Any:
        if self.xenstore_error:
            raise self.xenstore_error
        return self.xen

    def open_control(self) -> Any:
        return self.control

    def open_ethtool(self) -> Any:
        return self.ethtool

    def list_qdiscs(self) -> str:
        return self.qdiscs

    def list_filters(self, device: str, hook: str) -> str:
        return self.filters.get((device, hook), "")

    def map_frames(self, first: int, count: int) -> memoryview:
        if (first, count) != (500, 2):
            raise failure(errno.EINVAL)
        return memoryview(self.xen.pages)

    def boot_stock_xen(self) -> None:
        self.xen.files = {k: v for k, v in self.xen.files.items() if k.startswith("/buildinfo")}

    def load_debians_bridge(self) -> None:
        for path in (
            self.sysfs / "module/bridge/parameters",
            *self.sysfs.glob("class/*/br*/xenio"),
        ):
            shutil.rmtree(path)

    def load_debians_netback(self) -> None:
        shutil.rmtree(self.sysfs / "module/xen_netback/parameters")
        for name in ("vif3.0", "wan"):
            (self.sysfs / f"class/net/{name}/xenio_stats").unlink()

    def succeed(self, command: str) -> str:
        status = run(command.split(), self)
        output = self.capsys.readouterr()
        assert (status, output.err) == (0, "")
        return output.out

    def fail(self, command: str) -> str:
        status = run(command.split(), self)
        output = self.capsys.readouterr()
        assert (status, output.out, output.err.count("\n")) == (1, "", 1)
        return output.err

    def status(self) -> Any:
        return json.loads(self.succeed("status --json"))

    def modes(self) -> list[str]:
        status = self.status()
        return [status["settings"]["bridge"], *(b["mode"] for b in status["bridges"].values())]
