"""The `xenio` command, against a fake hypfs and a temporary sysfs tree."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xenio
from xenio.__main__ import run
from xenio.bridges import Bridges
from xenio.host import Host
from xenio.table import format_cpus, parse_cpus


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def table(*lines: str) -> str:
    return "".join("\t".join(line.split()).replace("~", " ") + "\n" for line in lines)


class FakeXen:
    """hypfs and xenstore."""

    def __init__(self) -> None:
        self.names = {0: "Domain-0", 3: "web"}
        self.domains = {domid: {"cosched": "default", "steal": "default"} for domid in (0, 3, 4)}
        self.domains[0]["steal"] = "on"
        self.refusals: dict[tuple[str, str], BaseException] = {}
        self.writes: list[tuple[str, str]] = []
        self.files = {
            "/buildinfo/version/major": "4",
            "/buildinfo/version/minor": "17",
            "/buildinfo/version/extra": ".5",
            "/params/cosched": "on",
            "/params/steal": "on",
            "/params/cosched-rule": "share",
            "/params/cosched-events": "150",
            "/params/cosched-followers": "4",
            "/params/cosched-wait-us": "2000",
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


class FakeHost(Host):
    def __init__(self, sysfs: Path, capsys: pytest.CaptureFixture[str]) -> None:
        super().__init__(Bridges(str(sysfs)))
        self.sysfs, self.capsys, self.xen = sysfs, capsys, FakeXen()
        self.root = True
        self.hypfs_error: OSError | None = None
        self.xenstore_error: OSError | None = None
        files = {"module/bridge/parameters/xenio_mode": "auto", "class/net/eth0/mtu": 1500}
        for name in ("br0", "br1"):
            state = {"mode": "auto", "fast": 90, "slow_flood": 3, "slow_net_filter": 0}
            files |= {f"class/net/{name}/xenio/{key}": value for key, value in state.items()}
            files[f"class/net/{name}/bridge/stp_state"] = 0
        for name, value in files.items():
            (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
            (sysfs / name).write_text(f"{value}\n")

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

    def boot_stock_xen(self) -> None:
        self.xen.files = {k: v for k, v in self.xen.files.items() if k.startswith("/buildinfo")}

    def load_debians_bridge(self) -> None:
        for path in (self.sysfs / "module/bridge/parameters", *self.sysfs.glob("class/*/*/xenio")):
            shutil.rmtree(path)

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


@pytest.fixture
def host(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> FakeHost:
    return FakeHost(tmp_path, capsys)


def test_json_has_the_public_keys(host: FakeHost) -> None:
    status = host.status()
    assert (status["version"], status["xen"], status["missing"]) == (1, "4.17.5", [])
    assert (status["llcs"], status["llc_source"]) == ([[0, 1, 4], [], [3]], "cpuid")
    web = status["vcpus"][1]
    assert [web[key] for key in ("name", "domid", "vcpu", "cpu", "llc")] == ["web", 3, 0, 4, 0]
    assert web["running"] is False and web["io"] is True
    assert status["vcpus"][2]["name"] is None and status["vcpus"][2]["home"] is None
    assert status["bridges"] == {
        name: {"mode": "auto", "fast": 90, "slow": {"flood": 3, "net_filter": 0}}
        for name in ("br0", "br1")
    }
    assert status["settings"]["cosched-events"] == 150
    assert status["counters"] == {"pairs": 1, "refused_affinity": 7}
    assert status["pools"][1]["reason"] == "no adapter"


def test_columns_go_by_name_and_new_ones_pass_through(host: FakeHost) -> None:
    host.xen.files["/xenio/vcpus"] = table(
        "credit io backend running llc cpu vcpu domid mood", "-30 0 0 1 2 3 0 3 calm"
    )
    host.xen.files["/xenio/llcs"] = table("cpus load llc", "0-1 12 0")
    host.xen.files["/xenio/counters"] = table("name value peak", "pairs 1 5")
    status = host.status()
    [vcpu] = status["vcpus"]
    assert (vcpu["credit"], vcpu["mood"], vcpu["cpu"], vcpu["name"]) == (-30, "calm", 3, "web")
    assert status["llc_details"] == [{"llc": 0, "load": 12}]
    assert status["counters"] == {"pairs": 1, "pairs.peak": 5}


def test_text_shows_pairs_reasons_and_bridges(host: FakeHost) -> None:
    lines = [" ".join(line.split()) for line in host.succeed("status").splitlines()]
    for expected in (
        "0 0-1,4 cpuid",
        "1 null off: no adapter",
        "web 0 4 0 no yes no 0 Domain-0/0 0 0",
        "4 0 3 2 no no no - - 0 0",
        "br0 auto 90 3 flood=3",
    ):
        assert expected in lines


def test_stock_xen_still_shows_bridges(host: FakeHost) -> None:
    keys = set(host.status())
    host.boot_stock_xen()
    status = host.status()
    assert (set(status), status["vcpus"], status["bridges"]["br0"]["fast"]) == (keys, [], 90)
    assert "Missing: not a xenio hypervisor: Xen 4.17.5" in host.succeed("status")
    assert "not a xenio hypervisor" in host.fail("set bridge=off cosched=off")
    assert host.modes() == ["auto"] * 3
    host.succeed("set bridge=off")
    assert host.modes() == ["off"] * 3


def test_debians_bridge_still_shows_xen(host: FakeHost) -> None:
    host.load_debians_bridge()
    status = host.status()
    assert (len(status["vcpus"]), status["bridges"]["br0"]["mode"]) == (3, None)
    assert "Missing: Debian's bridge module" in host.succeed("status")
    assert "Debian's bridge module" in host.fail("set cosched=off bridge=off")
    assert host.xen.writes == []


def test_no_bridge_module(host: FakeHost) -> None:
    shutil.rmtree(host.sysfs / "module/bridge")
    assert "not loaded" in host.fail("set bridge=off")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (failure(errno.EACCES), "not root"),
        (failure(errno.ENOENT), "not a Xen dom0"),
        (failure(errno.ENOSYS), "no hypfs"),
        (OSError("cannot open shared object file"), "install libxenhypfs1"),
    ],
)
def test_xen_out_of_reach(host: FakeHost, error: OSError, cause: str) -> None:
    host.hypfs_error = error
    assert cause in host.status()["missing"][0]
    assert cause in host.fail("set steal=off")


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("/xenio/version", "2", "version 2"),
        ("/xenio/llcs", table("llc", "0"), "no column cpus"),
        ("/xenio/llcs", table("llc cpus", "0"), "1 cells for 2 columns"),
    ],
)
def test_a_hypervisor_we_cannot_read(host: FakeHost, path: str, text: str, cause: str) -> None:
    host.xen.files[path] = text
    assert cause in host.status()["missing"][0]


def test_without_xenstore_domains_go_by_id(host: FakeHost) -> None:
    host.xenstore_error = failure(errno.ECONNREFUSED)
    status = host.status()
    assert len(status["vcpus"]) == 3 and "xenstore" in status["missing"][0]
    assert "xenstore" in host.fail("set steal=on --domain web")
    host.succeed("set steal=on --domain 3")
    assert host.xen.domains[3]["steal"] == "on"


def test_a_bridge_that_vanishes_is_left_out(host: FakeHost) -> None:
    (host.sysfs / "class/net/br0/xenio/fast").unlink()
    assert list(host.status()["bridges"]) == ["br1"]


def test_set_writes_in_the_order_given(host: FakeHost) -> None:
    assert host.succeed("set cosched-rule=events cosched-events=0200") == ""
    assert host.xen.writes == [("cosched-rule", "events"), ("cosched-events", "200")]


def test_set_for_one_domain_and_one_bridge(host: FakeHost) -> None:
    host.succeed("set cosched=off steal=default bridge=off --domain web --bridge br1")
    assert host.xen.writes == [("cosched-dom", "3:off"), ("steal-dom", "3:default")]
    assert host.modes() == ["auto", "auto", "off"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("netback=on", "unknown key 'netback'"),
        ("cosched", "expected KEY=VALUE"),
        ("cosched=", "bad value ''"),
        ("cosched=default", "with --domain"),
        ("bridge=bypass", "expected off or auto"),
        ("cosched-events=-1", "whole number"),
        ("cosched-events=\N{SUPERSCRIPT TWO}", "whole number"),
        ("cosched-events=4294967297", "whole number"),
        ("steal=on", "twice"),
        ("--domain db", "no such domain: db"),
        ("--domain 9", "no such domain: 9"),
        ("--domain=", "no such domain"),
        ("cosched-rule=share --domain web", "--domain applies only"),
        ("bridge=off --domain web", "--domain applies only"),
        ("--bridge br0", "--bridge applies only"),
        ("bridge=off --bridge eth0", "no such bridge: eth0"),
        ("bridge=off --bridge br0/../br1", "no such bridge"),
    ],
)
def test_a_mistake_is_named_before_any_write(host: FakeHost, arguments: str, cause: str) -> None:
    assert cause in host.fail(f"set steal=off {arguments}")
    assert (host.xen.writes, host.modes()) == ([], ["auto"] * 3)


def test_an_ambiguous_name_is_refused(host: FakeHost) -> None:
    host.xen.names[4] = "web"
    assert "2 domains are named web" in host.fail("set steal=on --domain web")


def test_set_needs_root(host: FakeHost) -> None:
    host.root = False
    assert "not root" in host.fail("set bridge=off")


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        ("bridge=off cosched=off cosched-followers=65", ("cosched-followers", "65")),
        ("steal=off cosched=on --domain 0", ("cosched-dom", "0:on")),
    ],
)
def test_a_refusal_changes_nothing(
    host: FakeHost, arguments: str, refused: tuple[str, str]
) -> None:
    before = host.status()
    host.xen.refusals[refused] = failure(errno.ERANGE)
    assert "the reason, in Xen's words" in host.fail(f"set {arguments}")
    assert len(host.xen.writes) == 2 and host.status() == before


def test_an_old_reason_is_not_given_for_another_error(host: FakeHost) -> None:
    host.xen.refusals["steal", "off"] = failure(errno.EPERM)
    assert host.fail("set steal=off").endswith("steal=off: Operation not permitted\n")


def test_a_failed_bridge_write_undoes_the_rest(host: FakeHost) -> None:
    before = host.status()
    set_mode = host.bridges.set_mode
    host.bridges.set_mode = lambda name, mode: set_mode(name.replace("br1", "gone"), mode)
    assert "cannot set bridge" in host.fail("set cosched=off bridge=off")
    assert len(host.xen.writes) == 2 and host.status() == before


def test_a_failed_undo_is_reported(host: FakeHost) -> None:
    for name in ("cosched", "steal"):
        host.xen.refusals[name, "on"] = failure(errno.EOPNOTSUPP)
    assert "cosched stays off" in host.fail("set cosched=off steal=on")


def test_ctrl_c_changes_nothing(host: FakeHost) -> None:
    before = host.status()
    host.xen.refusals["steal", "off"] = KeyboardInterrupt()
    assert run(["set", "cosched=off", "steal=off"], host) == 130
    assert host.status() == before


@settings(derandomize=True, database=None, deadline=None)
@given(st.sets(st.integers(0, 40)))
def test_cpu_lists_round_trip(cpus: set[int]) -> None:
    text = format_cpus(sorted(cpus))
    assert parse_cpus(None if text == "-" else text) == sorted(cpus)


def test_polling_imports_nothing_heavy() -> None:
    result = subprocess.run(
        [sys.executable, "-S", "-c", "import sys, xenio.__main__; print(*sys.modules)"],
        cwd=Path(xenio.__file__).parents[1],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not {"argparse", "dataclasses", "pathlib", "typing"} & set(result.stdout.split())
