"""`xenio set` makes every change or none."""

import errno
from pathlib import Path

import pytest

from fake_host import FakeHost, failure
from xenio import XenioError
from xenio.__main__ import run


@pytest.fixture
def host(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> FakeHost:
    return FakeHost(tmp_path, capsys)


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
        ("speed=on", "unknown key 'speed'"),
        ("netback=auto", "expected on or off"),
        ("netback=off --domain web", "--domain applies only"),
        ("netback=off --bridge br0", "--bridge applies only"),
        ("netback=off bridge=off --bridge br9", "no such bridge: br9"),
        ("cosched", "expected KEY=VALUE"),
        ("cosched=", "bad value ''"),
        ("cosched=default", "with --domain"),
        ("bridge=on", "expected off or auto or bypass"),
        ("bridge=bypass", "needs --bridge: it lets forwarded frames skip the firewall"),
        ("bridge=bypass --bridge=", "no such bridge"),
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
    before = host.status()
    assert cause in host.fail(f"set steal=off {arguments}")
    assert (host.xen.writes, host.status()) == ([], before)


def test_an_ambiguous_name_is_refused(host: FakeHost) -> None:
    host.xen.names[4] = "web"
    assert "2 domains are named web" in host.fail("set steal=on --domain web")


def test_set_needs_root(host: FakeHost) -> None:
    host.root = False
    assert "not root" in host.fail("set bridge=off")


@pytest.mark.parametrize(
    ("arguments", "refused"),
    [
        ("bridge=off cosched=off cosched-followers=1025", ("cosched-followers", "1025")),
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
    assert "cannot set bridge" in host.fail("set cosched=off netback=off bridge=off")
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


def test_bypass_is_for_one_bridge_and_ends_when_all_are_set(host: FakeHost) -> None:
    host.succeed("set bridge=bypass --bridge br0")
    assert host.modes() == ["auto", "bypass", "auto"]
    host.succeed("set bridge=auto")
    assert host.modes() == ["auto"] * 3


def test_an_undo_brings_bypass_back(host: FakeHost) -> None:
    host.succeed("set bridge=bypass --bridge br0")
    set_mode = host.bridges.set_mode
    host.bridges.set_mode = lambda name, mode: set_mode(name.replace("br1", "gone"), mode)
    host.fail("set bridge=off")
    assert host.modes() == ["auto", "bypass", "auto"]


@pytest.mark.parametrize(("key", "file"), [("netback", "xenio"), ("steer", "xenio_steer")])
def test_netback_needs_no_hypervisor(host: FakeHost, key: str, file: str) -> None:
    host.hypfs_error = failure(errno.ENOENT)
    for value in ("off", "on"):
        host.succeed(f"set {key}={value}")
        assert (host.sysfs / "module/xen_netback/parameters" / file).read_text() == value
        assert host.status()["settings"][key] == value


def test_a_netback_from_before_steering(host: FakeHost) -> None:
    (host.sysfs / "module/xen_netback/parameters/xenio_steer").unlink()
    assert "too old for steer" in host.fail("set netback=off steer=off")
    settings = host.status()["settings"]
    assert settings["netback"] == "on" and "steer" not in settings


def test_a_hypervisor_from_before_a_setting(host: FakeHost) -> None:
    del host.xen.files["/params/keep-walks"]
    assert "too old for keep-walks" in host.fail("set steal=off keep-walks=off")
    settings = host.status()["settings"]
    assert settings["steal"] == "on" and "keep-walks" not in settings


def test_a_refusal_by_netback_undoes_xen_and_never_reaches_a_bridge(host: FakeHost) -> None:
    def refuse(value: str, key: str) -> None:
        raise XenioError(f"cannot set {key} to {value}")

    before = host.status()
    host.netback.set = refuse
    host.bridges.set_mode = lambda *_: pytest.fail("the firewall was opened")
    assert "cannot set netback" in host.fail("set bridge=bypass netback=off steal=off --bridge br0")
    assert len(host.xen.writes) == 2 and host.status() == before


@pytest.mark.parametrize(("on", "off"), [("yes", "no"), ("True", "FALSE"), ("ON", "Off")])
def test_other_words_for_on_and_off(host: FakeHost, on: str, off: str) -> None:
    host.succeed(f"set fast-rdtsc={on} netback={off} bridge={off}")
    host.succeed(f"set steal={on} cosched={off} --domain web")
    assert host.xen.writes == [
        ("fast-rdtsc", "on"),
        ("steal-dom", "3:on"),
        ("cosched-dom", "3:off"),
    ]
    assert (host.netback.setting(), host.modes()) == ("off", ["off"] * 3)
    for key in ("bridge", "cosched-rule", "cosched-events"):
        assert f"bad value '{on}' for {key}" in host.fail(f"set {key}={on}")
