"""`xenio status`, and what the command does on a host that lacks some part of xenio."""

import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xenio
from fake_host import FakeHost, core_map, failure, table
from xenio import sysfs
from xenio.table import format_cpus, parse_cpus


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
    assert [status["settings"][key] for key in ("skip-flush", "fast-rdtsc")] == ["on", "off"]
    assert status["counters"] == {"pairs": 1, "refused_affinity": 7}
    assert status["pools"][1]["reason"] == "no adapter"


def test_columns_go_by_name_and_new_ones_pass_through(host: FakeHost) -> None:
    host.xen.files["/xenio/vcpus"] = table(
        "credit io backend running llc cpu vcpu domid mood", "-30 0 0 1 2 3 0 3 calm"
    )
    host.xen.pages = core_map({})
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


def test_places_come_from_the_core_map_where_it_has_them(host: FakeHost) -> None:
    host.xen.pages = core_map({0: (3, 2, 1), 3: (1, 0, 7), 4: (0, 0, 0)})
    status = host.status()
    keys = ("cpu", "llc", "running", "touched_by")
    assert [[vcpu[key] for key in keys] for vcpu in status["vcpus"]] == [
        [3, 2, False, "scheduler"],
        [1, 0, True, "nic"],
        [3, 2, False, None],
    ]
    assert status["map"] == {"version": 1, "rows": 8, "left_out": 0}


def test_a_row_that_names_another_domain_is_not_believed(host: FakeHost) -> None:
    host.xen.pages[64 + 2 * 4] = 2
    host.xen.pages[64 + 2 * 3] = 200
    assert [v["touched_by"] for v in host.status()["vcpus"]] == ["scheduler", None, None]


def test_text_says_when_the_map_is_full(host: FakeHost) -> None:
    assert "Full:" not in host.succeed("status")
    host.xen.pages = core_map({}, left_out=3)
    assert "left out 3 domain(s)" in host.succeed("status")


@pytest.mark.parametrize(
    ("where", "pages", "cause"),
    [
        ("500 2", core_map({}, version=2), "the core map has version 2"),
        ("500 2", bytes(8192), "hold no core map"),
        ("0 0", b"", "no memory for the core map"),
        ("7 2", b"", "cannot map the core map: Invalid argument"),
    ],
    ids=["newer", "blank", "absent", "unmappable"],
)
def test_without_the_map_the_rest_is_shown(host: FakeHost, where, pages, cause) -> None:
    host.xen.files["/xenio/map"], host.xen.pages = table("mfn frames", where), pages
    status = host.status()
    assert cause in status["missing"][0]
    assert (status["map"], status["vcpus"][1]["cpu"]) == ({}, 4)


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


def test_debians_netback_still_shows_the_rest(host: FakeHost) -> None:
    host.load_debians_netback()
    status = host.status()
    assert (status["vifs"], len(status["vcpus"]), len(status["bridges"])) == ({}, 3, 2)
    assert "netback" not in status["settings"]
    assert "Missing: Debian's netback module" in host.succeed("status")
    assert "Debian's netback module" in host.fail("set cosched=off bridge=off netback=off")
    assert (host.xen.writes, host.status()) == ([], status)


def test_no_netback_module(host: FakeHost) -> None:
    shutil.rmtree(host.sysfs / "module/xen_netback")
    assert "modprobe xen-netback" in host.status()["missing"][0]
    assert "netback module is not loaded" in host.fail("set netback=on")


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


def test_vifs_go_by_any_name_with_whatever_counters_they_have(host: FakeHost) -> None:
    host.note("wan", novel=5, tx_held=7)
    status = host.status()
    assert status["backlogs"]["wan"] == {"rx_queued": 0, "tx_held": 7}
    assert status["settings"]["netback"] == "on"
    assert status["vifs"] == {
        "vif3.0": {"polls": 0, "tx_copied": 12},
        "wan": {"novel": 5, "polls": 0, "tx_copied": 2**64 - 1},
    }
    lines = [" ".join(line.split()) for line in host.succeed("status").splitlines()]
    assert lines[-3:] == ["VIF NOVEL POLLS TX_COPIED", "vif3.0 - 0 12", f"wan 5 0 {2**64 - 1}"]


@pytest.mark.parametrize("number", [errno.ENOENT, errno.ENODEV, errno.EINVAL])
def test_a_vif_that_vanishes_is_left_out(
    host: FakeHost, monkeypatch: pytest.MonkeyPatch, number: int
) -> None:
    read = sysfs._read

    def read_until_gone(path: str) -> str:
        if path.endswith("vif3.0/xenio_stats"):
            raise failure(number)
        return read(path)

    monkeypatch.setattr(sysfs, "_read", read_until_gone)
    assert list(host.status()["vifs"]) == ["wan"]


def test_drops_are_by_vif_direction_and_cause(host: FakeHost) -> None:
    host.drop("wan", qdisc=(1, 2), ring=(2**64 - 1, 0))
    assert host.status()["drops"] == {
        "wan": {
            "receive": {"qdisc": 1, "mtu": 0, "ring": 2**64 - 1},
            "transmit": {"qdisc": 2, "mtu": 0, "ring": 0},
        }
    }


def test_a_half_made_bridge_is_not_a_vif(host: FakeHost) -> None:
    shutil.rmtree(host.sysfs / "class/net/br0/bridge")
    assert list(host.status()["vifs"]) == ["vif3.0", "wan"]


def test_text_says_which_bridges_skip_the_firewall(host: FakeHost) -> None:
    assert "firewall" not in host.succeed("status")
    host.succeed("set bridge=bypass --bridge br1")
    [line] = [line for line in host.succeed("status").splitlines() if "firewall" in line]
    assert line.startswith("Bypass: frames that br1 forwards skip the firewall")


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
