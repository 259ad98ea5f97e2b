"""`xenio ab` compares fairly, and puts every setting back."""

import errno
import fcntl
import json
import math
import os
import random
import re
import signal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fake_host import FakeHost, failure
from xenio import XenioError
from xenio.__main__ import run
from xenio.ab import workload
from xenio.ab.result import Result
from xenio.paired import ratio, ratio_interval

NETBACK = "module/xen_netback/parameters/xenio"
MODES = "$(cat class/net/br0/xenio/mode),$(cat class/net/br1/xenio/mode)"


@pytest.fixture
def host(tmp_path, capsys, monkeypatch):
    host = FakeHost(tmp_path, capsys)
    host.write({"br0/ifindex": 3, "br1/ifindex": 4}, "class/net")
    host.succeed("set steer=off")
    host.succeed("set bridge=bypass --bridge br1")
    monkeypatch.chdir(tmp_path)
    return host


def ab(host, script, options=""):
    """The status, the output, and the messages. Scripts run in the fake sysfs."""
    words = f"ab --pairs 2 --warm-ups 0 --settle 0 {options}".split()
    return run([*words, "--", "sh", "-c", script], host), *host.capsys.readouterr()


def logged(host):
    return (host.sysfs / "log").read_text().split()


def test_runs_alternate_and_a_number_is_compared(host):
    before = host.status()
    script = (
        f"cat {NETBACK} >> log; echo >> log; echo 7 x; grep -q on {NETBACK} && echo 30 x >&2; :"
    )
    status, out, _ = ab(host, script, r"--pairs 3 --warm-ups 1 --number (\d+).x --json")
    result = json.loads(out)
    assert logged(host) == "on off on on off off on".split()
    assert (status, result["version"], result["off"], result["on"]) == (0, 1, [7] * 3, [30] * 3)
    assert [result["ratio"], *result["interval"]] == pytest.approx([30 / 7] * 3)
    features = "cosched steal boost skip-flush fast-rdtsc keep-walks halt-in-place"
    features += " netback steer gather quiet-tx copy-large bridge"
    assert result["features"] == features.split()
    assert [v for key, v in host.xen.writes if key == "cosched"][1:3] == ["off", "on"]
    assert {key for key, _ in host.xen.writes} == set(result["features"][:7])
    assert host.status() == before


def test_wall_time_is_the_default(host):
    status, out, _ = ab(host, "sleep 0.05; echo chatter", "--json")
    result = json.loads(out)
    assert (status, result["measure"]) == (0, "seconds")
    assert all(0.05 <= seconds < 60 for seconds in result["off"] + result["on"])


def test_only_the_chosen_features_are_switched(host):
    assert "switching steal\n" in ab(host, f"echo $(cat {NETBACK}) >> log", "--features steal")[1]
    assert {key for key, _ in host.xen.writes} == {"steal"} and logged(host) == ["on"] * 4


def test_a_bridge_in_bypass_stays_there(host):
    _, _, said = ab(host, f"echo {MODES} >> log")
    assert logged(host) == ["off,bypass", "auto,bypass", "auto,bypass", "off,bypass"]
    assert "bridge br1 stays in bypass" in said


def test_unless_it_is_included_with_a_warning(host):
    _, _, said = ab(host, f"echo {MODES} >> log", "--include-bypass")
    assert logged(host) == ["off,off", "auto,bypass", "auto,bypass", "off,off"]
    assert "may cut its guests off" in said.splitlines()[0]
    assert host.modes() == ["auto", "auto", "bypass"]


@pytest.mark.parametrize(
    ("meddling", "cause"),
    [
        ("echo 9 > class/net/br1/ifindex; echo auto > class/net/br1/xenio/mode", "br1 has gone"),
        ("echo auto > class/net/br1/xenio/mode", "br1 was not put back to bypass"),
    ],
    ids=["made-again", "set"],
)
def test_bypass_is_not_forced_on_a_bridge_that_changed_hands(host, meddling, cause):
    status, out, said = ab(host, meddling, "--include-bypass")
    assert (status, out, host.modes()) == (1, "", ["auto"] * 3) and cause in said


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        (
            "printf 'why\\033'; exit 3",
            "",
            "  why\\x1b\nxenio: with the features off, sh exited with",
        ),
        ("kill -KILL $$", "", "sh was killed by signal 9"),
        ("echo none", r"--number \d", "printed nothing that --number matches"),
        (f"echo on > {NETBACK}", "", "netback was set to on by something else"),
    ],
)
def test_a_bad_run_stops_it(host, script, options, cause):
    before = host.status()
    status, out, said = ab(host, f"echo ran >> log; {script}", f"--include-bypass {options}")
    assert (status, out, logged(host), host.status()) == (1, "", ["ran"], before)
    assert cause in said


def test_a_command_that_is_not_there(host):
    before = host.status()
    assert "cannot run ./absent: No such file" in host.fail("ab --features steer -- ./absent")
    assert host.status() == before


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT"])
@pytest.mark.parametrize("trap", ["", "trap '' TERM;"], ids=["meek", "stubborn"])
def test_a_signal_ends_the_command_and_restores(host, monkeypatch, request, name, trap):
    number = signal.Signals[f"SIG{name}"]
    handler = signal.signal(number, signal.default_int_handler)  # the test run may ignore it
    request.addfinalizer(lambda: signal.signal(number, handler))
    monkeypatch.setattr(workload, "GRACE_SECONDS", 0.05)
    before = host.status()
    script = f"{trap} echo $$ > log; kill -{name} $PPID; exec sleep 600"
    status, out, said = ab(host, script, "--include-bypass")
    assert (status, out, host.status()) == (128 + number, "", before)
    assert said.endswith(f"stopped by SIG{name}; the settings are as they were\n")
    assert not os.path.exists(f"/proc/{logged(host)[0]}")


def test_signals_during_every_write_lose_no_setting(host):
    def write(path, value, write=host.xen.write):
        write(path, value)
        if ("cosched", "off") in host.xen.writes:
            signal.raise_signal(signal.SIGTERM)

    before = host.status()
    host.xen.write = write
    assert ab(host, "echo ran > log", "--settle 600")[0] == 143
    assert host.status() == before and not (host.sysfs / "log").exists()


def test_what_could_not_be_turned_on_again_is_never_turned_off(host):
    host.xen.refusals["cosched", "on"] = failure(errno.EOPNOTSUPP)
    host.load_debians_netback()
    status, out, said = ab(host, "true")
    assert status == 0 and "switching steal, boost, skip-flush, fast-rdtsc, keep-walks, " in out
    assert "leaving cosched out: Xen refused" in said and "leaving netback out: Debian's" in said
    assert "cannot switch cosched" in host.fail("ab --features cosched -- true")
    assert ("cosched", "off") not in host.xen.writes


def test_a_setting_that_sticks_is_named_and_the_rest_go_back(host):
    def write(path, value, write=host.xen.write):
        if (value, host.xen.writes.count(("steal", "off"))) == ("on", 2) and "steal" in path:
            raise failure(errno.EPERM)
        write(path, value)

    host.xen.write = write
    status, _, said = ab(host, "true")
    assert status == 1 and "steal was not put back to on" in said
    assert [host.status()["settings"][key] for key in ("cosched", "netback")] == ["on", "on"]


def test_one_at_a_time(host):
    with open(host.sysfs / "ab.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another `xenio ab`" in host.fail("ab -- true")
    assert host.xen.writes == []


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "1,5", "fast"])
def test_a_number_must_be_fit_for_a_ratio(text):
    with pytest.raises(XenioError, match="above 0"):
        workload.number_in(f"=4 ={text}", re.compile(r"=(\S+)"))


@pytest.mark.parametrize(
    ("timed", "on", "verdict", "words"),
    [
        (True, [5, 5.1, 4.9], "lower", "takes less time"),
        (True, [20, 21, 19], "higher", "takes more time"),
        (False, [20, 21, 19], "higher", "number is higher"),
        (False, [10, 10.01, 9.99], "same", "no difference: any is within 2%"),
        (False, [10, 10, 10], "same", "no difference"),
        (False, [5, 10, 21], "inconclusive", "inconclusive"),
        (True, [5, 10, 20], "inconclusive", "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval(timed, on, verdict, words):
    result = Result(["x"], ["steal"], timed, [10, 10, 10], on)
    text, keys = result.to_text(), json.loads(result.to_json())
    assert words in text and keys["verdict"] == verdict
    if verdict == "inconclusive":
        assert f"--pairs {keys['pairs_needed']})" in text and "no difference" not in text
    else:
        assert keys["pairs_needed"] is None and "--pairs" not in text


@pytest.mark.parametrize(("effect", "spread"), [(0.1, 0.2), (-0.05, 0.1), (0, 0.03)])
def test_the_pairs_that_it_asks_for_usually_settle_it(effect, spread):
    def judged(logs):
        on = [math.exp(each) for each in logs]
        return json.loads(Result(["x"], ["steal"], True, [1] * len(on), on).to_json())

    pairs = judged([effect - spread, effect, effect + spread])["pairs_needed"]
    noise = random.Random(1)
    reruns = [judged([noise.gauss(effect, spread) for _ in range(pairs)]) for _ in range(100)]
    assert 65 <= sum(each["verdict"] != "inconclusive" for each in reruns) <= 95


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(*[st.floats(1e-3, 1e6)] * 2), min_size=2, max_size=40))
def test_the_interval_holds_the_ratio_and_inverts_with_it(pairs):
    off, on = zip(*pairs, strict=True)
    low, high = ratio_interval(off, on)
    assert low <= ratio(off, on) <= high
    assert ratio_interval(on, off) == pytest.approx((1 / high, 1 / low))
