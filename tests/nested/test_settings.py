"""Settings work from Xen's command line, `xl` and `xenio`, and a bad one changes nothing."""

import pytest

DEFAULTS = {
    "cosched": "on",
    "steal": "on",
    "boost": "on",
    "cosched-rule": "share",
    "cosched-events": 150,
    "cosched-followers": 1024,
    "cosched-wait-us": 5000,
    "skip-flush": "on",
    "fast-rdtsc": "on",
    "keep-walks": "on",
    "halt-in-place": "on",
    "netback": "on",
    "steer": "on",
    "gather": "on",
    "quiet-tx": "on",
    "copy-large": "on",
    "bridge": "auto",
}
BOOT = (
    "cosched=off cosched-rule=events cosched-events=20 cosched-followers=9999 "
    "cosched-wait-us=700 steal-dom=0:off xenio-llc=0,2:1,3 skip-flush=off fast-rdtsc=off"
)
WHY_OFF = [
    pytest.param({"xen_args": f"sched=null {BOOT}"}, "neither credit nor credit2", id="null"),
    pytest.param(
        # TCG reports threads only for an Intel CPU, which is what the chiplet host has.
        {"host": "chiplet", "cores": 1, "threads": 2, "xen_args": "sched-gran=core smt=1"},
        "sched-gran must be cpu",
        id="core-scheduling",
        marks=pytest.mark.full,
    ),
]


def test_defaults(host):
    status = host.status()
    assert status["settings"] == DEFAULTS and not status["missing"]
    assert status["llcs"] == [[0, 1], [2, 3]]
    assert "xenbr0" in host.succeed("xenio status")


def test_xl_and_xenio_set_the_same_things(host):
    host.succeed("xl set-parameters 'steal=off cosched-followers=7 cosched-dom=0:no'")
    status = host.status()
    assert status["settings"] == {**DEFAULTS, "steal": "off", "cosched-followers": 7}
    assert status["domains"][0]["cosched"] == "off"
    host.succeed("xenio set steal=on cosched-followers=1024; xenio set cosched=default --domain 0")
    assert host.succeed("xenhypfs cat /params/steal").strip() == "on"
    assert host.status()["domains"][0]["cosched"] == "default"


def test_bad_values_are_refused_with_the_reason(host):
    before = host.status()
    for setting, reason in (
        ("cosched=maybe", "on or off"),
        ("steal=on,off", "on or off"),
        ("cosched-rule=boost", "share or events"),
        ("cosched-events=0", "from 1 to 100000"),
        ("cosched-followers=4294967300", "from 1 to 1024"),
        ("cosched-wait-us=5ms", "from 100 to 30000"),
        ("steal-dom=0:off,999:on", "no domain 999"),
        ("cosched-dom=0:off,", "DOMID:on"),
    ):
        host.run(f"xl set-parameters {setting}")
        assert reason in host.succeed("xenhypfs cat /xenio/refusal"), setting
    assert "from 1 to 1024" in host.fail("xenio set cosched=off cosched-followers=1025")
    after = host.status()
    assert (after["settings"], after["domains"]) == (before["settings"], before["domains"])


def test_the_events_rule_has_a_threshold(host, guest, scheduler):
    web = guest("pv")
    scheduler.set("cosched-rule", "events")
    scheduler.wait_until_let_go()
    with host.outside.start(f"ping -q -i 0.005 {web.address}"):
        with scheduler.counting() as risen:
            host.succeed("sleep 2")
        assert risen["periods"] and not risen["homes"]
        scheduler.set("cosched-events", 2)
        scheduler.wait_until_paired(web)


@pytest.mark.parametrize(("host", "reason"), WHY_OFF, indirect=["host"])
def test_status_says_why_the_policy_is_off(host, reason):
    (pool,) = host.status()["pools"]
    assert not pool["active"] and reason in pool["reason"]
    assert reason in host.succeed("xenio status")
    assert reason in host.fail("xenio set cosched=on")
    host.succeed("python3 -IS -c 'import time\nfor _ in range(200): time.sleep(0.0005)'")
    assert not host.status()["counters"]["halts"]


@pytest.mark.parametrize("host", [WHY_OFF[0].values[0]], indirect=True)
def test_the_command_line(host):
    status = host.status()
    assert status["settings"] == {
        **DEFAULTS,
        "cosched": "off",
        "cosched-rule": "events",
        "cosched-events": 20,
        "cosched-wait-us": 700,
        "skip-flush": "off",
        "fast-rdtsc": "off",
    }
    assert status["domains"][0]["steal"] == "off"
    assert status["llcs"] == [[0, 2], [1, 3]]
    assert "cosched-followers must be a number from 1 to 1024" in host.succeed("xl dmesg")
