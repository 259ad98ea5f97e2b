"""`xenio top`: its rates, its text, and its screen."""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fake_host import AWKWARD_NAME, FakeHost, core_map, table
from xenio.columns import cells, clip
from xenio.reading import Reading
from xenio.text import amount, printable
from xenio.top.layout import lay_out
from xenio.top.rates import compare, rate

seeded = settings(derandomize=True, database=None, deadline=None)
COLUMNS = (
    "domid vcpu cpu llc running io backend home peer_domid peer_vcpu lent borrowed "
    "running_ns queued_ns"
)


@pytest.fixture
def host(tmp_path, capsys):
    host = FakeHost(tmp_path, capsys)
    host.plug("vif3.0", "vif-3-0", 7)
    host.plug("wan", "vif-3-1", 8)
    host.plug("eth0", "virtio0", 2)
    return host


def across(host, change):
    """The view of two seconds in which `change` happens."""
    before = Reading(host)
    change()
    now = Reading(host)
    before.time = before.vcpus_read = 10
    now.time = now.vcpus_read = 12
    return compare(host, before, now)


def lines(view):
    return [" ".join(line.text.split()) for line in lay_out(view)]


def test_a_guests_vifs_add_up_in_its_own_direction(host):
    def traffic():
        host.count("vif3.0", tx_packets=2000, tx_bytes=3_000_000, rx_packets=10, tx_dropped=4)
        host.count("wan", tx_packets=400, rx_bytes=900, rx_dropped=2)
        host.count("eth0", tx_packets=77)
        host.note("vif3.0", rx_direct=2000)
        host.note("wan", rx_direct=400)

    for vif in ("vif3.0", "wan"):
        host.note(vif, rx_direct=0)
    view = across(host, traffic)
    [web] = view["guests"]
    assert (web["receive_packets"], web["transmit_packets"], web["drops"]) == (1200, 5, 3)
    assert "web 3 1.2k 1.5M 5.0 450 3.0 - -" in lines(view)


def test_drops_add_up_over_vifs_and_the_commonest_cause_is_named(host):
    def drops():
        host.drop("vif3.0", qdisc=(1000, 40), ring=(6, 0))
        host.count("vif3.0", rx_dropped=6)
        host.drop("wan", qdisc=(0, 20), mtu=(50, 0))

    host.drop("vif3.0", qdisc=(1000, 0))
    host.drop("wan")
    view = across(host, drops)
    [web] = view["guests"]
    assert web["drop_causes"] == {"receive": {"ring": 3, "mtu": 25}, "transmit": {"qdisc": 30}}
    assert "web 3 0 0 0 0 58 tx:qdisc+ mtu" in lines(view)


def test_a_cause_is_shown_only_while_it_drops(host):
    host.drop("wan")
    assert "web 3 0 0 0 0 4.0 rx:mtu mtu" in lines(
        across(host, lambda: host.drop("wan", mtu=(8, 0)))
    )
    assert "web 3 0 0 0 0 0 - -" in lines(across(host, lambda: None))


def test_a_new_vifs_drops_are_not_set_against_its_namesakes(host):
    def replace():
        host.unplug("wan")
        host.plug("wan", "vif-3-1", 20)
        host.drop("wan", mtu=(900, 0))

    host.drop("wan", mtu=(8, 0))
    [web] = across(host, replace)["guests"]
    assert (web["drops"], web["drop_causes"]) == (0, {"receive": {}, "transmit": {}})


def test_the_fast_share_is_of_the_interval_not_since_boot(host):
    view = across(host, lambda: host.write({"fast": 120, "slow_flood": 13}, "class/net/br0/xenio"))
    assert view["bridges"]["br0"]["fast_share"] == 0.75
    assert {"br0 auto 20 75 flood=5.0", "br1 auto 0 - -"} <= set(lines(view))


def test_vcpus_are_under_their_llc_with_peers_and_loans(host):
    def vcpus(n):
        host.xen.files["/xenio/counters"] = table("name value", "pairs 1", f"credit_lent {60 * n}")
        host.xen.files["/xenio/vcpus"] = table(
            COLUMNS,
            f"0 1 0 0 0 0 0 - - - {60 * n} 0 0 0",
            f"0 0 1 0 1 1 1 0 3 0 0 {60 * n} {10**9 * n} {10**8 * n}",
            f"3 0 3 2 0 1 0 0 0 0 0 0 {3 * 10**9 * n} 0",
        )

    host.xen.pages = core_map({})
    vcpus(1)
    shown = lines(across(host, lambda: vcpus(2)))
    assert "credit lent/s 30" in shown[1]
    assert shown[-6:] == [
        "LLC 0: CPUs 0-1,4, 0.5 busy",
        "Domain-0/0 1 50 5 0 30 back web/0 (apart)",
        "Domain-0/1 0 0 0 30 0 - -",
        "LLC 1: CPUs -",
        "LLC 2: CPUs 3, 1.0 busy",
        "web/0 3 100 0 0 0 yes Domain-0/0 (apart)",
    ]


def test_what_comes_goes_or_starts_again_has_no_rate(host):
    def upheaval():
        host.unplug("wan")
        host.plug("wan", "vif-9-0", 20)
        host.count("wan", tx_packets=5000)
        host.count("vif3.0", tx_packets=1)
        host.write({"fast": 2, "slow_flood": 4}, "class/net/br0/xenio")
        (host.sysfs / "class/net/br1").rename(host.sysfs / "class/net/br2")
        host.xen.files["/xenio/vcpus"] = table(COLUMNS, "9 0 1 0 1 1 0 0 3 0 5 5 5 5")

    host.count("vif3.0", tx_packets=100)
    view = across(host, upheaval)
    assert [guest["receive_packets"] for guest in view["guests"]] == [None, None]
    expected = {"9 9 - - - - - - -", "br0 auto - - -", "br2 auto - - -", "9/0 1 - - - - yes -"}
    assert expected <= set(lines(view))


def test_debians_modules_still_give_traffic(host):
    host.load_debians_bridge()
    host.load_debians_netback()
    shown = lines(across(host, lambda: host.count("wan", rx_packets=40)))
    assert {"web 3 0 0 20 0 0 - slow-path", "br0 - - - -"} <= set(shown)
    assert sum(line.startswith("Missing: Debian's") for line in shown) == 2


def test_a_pipe_gets_plain_text_whatever_the_names(host):
    host.xen.names[3] = AWKWARD_NAME
    host.succeed("set bridge=bypass --bridge br1")
    text = host.succeed("top --count 2 --interval 0.01")
    assert text.replace("\n", "").isprintable()
    assert text.count(f"\n{printable(AWKWARD_NAME)} ") == text.count("(no firewall)") == 2


def test_json_is_one_line_a_view(host):
    views = list(map(json.loads, host.succeed("top --json --count 3 --interval 0.01").splitlines()))
    assert [view["version"] for view in views] == [1, 1, 1]
    assert all(view["seconds"] >= 0.01 for view in views)
    assert views[0]["llcs"][0]["vcpus"][0]["peer"]["name"] == "web"


def test_long_names_that_differ_at_the_end_stay_apart(host):
    host.xen.names |= {3: "x" * 60 + "a", 4: "x" * 60 + "b"}
    host.drop("wan", malformed=(0, 0))
    view = across(host, lambda: host.drop("wan", malformed=(0, 2000), mtu=(1, 0)))
    texts = [line.text for line in lay_out(view, longest_name=12)]
    assert max(map(len, texts)) <= 80
    assert all(f"xxxxxxxxxx~{domid}/0" in "".join(texts) for domid in (3, 4))


@seeded
@given(*[st.none() | st.integers(0, 2**64)] * 2, st.just(0) | st.floats(1e-3, 1e5))
def test_no_rate_is_negative_or_wider_than_its_column(old, new, seconds):
    value = rate(old, new, seconds)
    assert (value is None or value >= 0) and len(amount(value)) <= 5


@seeded
@given(st.text("a\u4e16\u0301"), st.integers(0, 9))
def test_clipped_text_fits(text, width):
    assert cells(clip(text, width)) <= width and text.startswith(clip(text, width))


class Terminal:
    """`xenio top` on a fake host, in a pseudo-terminal."""

    def __init__(self, tmp_path, kind):
        program = (
            "import pathlib, sys; from fake_host import *\n"
            "host = FakeHost(pathlib.Path(sys.argv[1]), None)\n"
            "host.xen.names[3] = 'w\\x1b]0;title\\x07'\n"
            "sys.exit(run(['top', '--interval', '0.05'], host))"
        )
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 6, 120, 0, 0))
        env = {"TERM": kind, "PYTHONPATH": ":".join(sys.path)}
        self.child = subprocess.Popen(
            [sys.executable, "-c", program, tmp_path],
            stdin=slave, stdout=slave, stderr=slave, env=env, start_new_session=True,
        )  # fmt: skip
        self.slave, self.seen = slave, b""

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in self.seen:
            assert time.monotonic() < deadline, self.seen
            if select.select([self.master], [], [], 1)[0]:
                self.seen += os.read(self.master, 4096)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()
        os.close(self.slave)
        os.close(self.master)


def test_the_screen_scrolls_and_leaves_the_terminal_as_it_was(tmp_path):
    with Terminal(tmp_path, "vt100") as terminal:
        terminal.wait_for(b"more below")
        os.write(terminal.master, b"\x1bOB" * 20)
        terminal.wait_for(b"w\\x1b]0;title\\x07")
        os.write(terminal.master, b"q")
        assert terminal.child.wait(60) == 0
        assert b"\x1b]0;" not in terminal.seen
        assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO


def test_an_unknown_terminal_is_told_of_batch_mode(tmp_path):
    with Terminal(tmp_path, "no-such-terminal") as terminal:
        terminal.wait_for(b"try --batch")
        assert terminal.child.wait(60) == 1
