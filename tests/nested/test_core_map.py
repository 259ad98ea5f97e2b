"""The core map tells dom0, and dom0 alone, where each vCPU is; hints go the other way."""

import pytest

from raw import call
from scheduling import CREDIT, LLC_CPUS, with_credit_in_full
from vifs import changed
from xenio_lab import hotplug, loads


def mapped(host):
    """The rows of the map, by domain id and vCPU."""
    return {(v["domid"], v["vcpu"]): v for v in host.status()["vcpus"] if v["touched_by"]}


def check_agreement(host, domid):
    """Of a domain that holds still. Returns each vCPU's CPU, and whether it runs."""
    lines = [line.split() for line in host.succeed(f"xl vcpu-list {domid}").splitlines()[1:]]
    listed = [(int(line[3]), line[4].startswith("r")) for line in lines]
    rows = [row for (owner, _), row in mapped(host).items() if owner == domid]
    assert [(row["cpu"], row["running"]) for row in rows] == listed
    assert all(row["llc"] == row["cpu"] // 2 for row in rows)
    return listed


@with_credit_in_full
def test_rows_follow_pinning_pausing_and_a_move_between_pools(host, guest, scheduler):
    web = guest("pv")
    domid = web.domid()
    scheduler.pin(host, LLC_CPUS[0])
    assert [mapped(host)[0, vcpu]["llc"] for vcpu in (0, 1)] == [0, 0]
    with loads.spinning(host, [web]):
        for cpu in (3, 2):
            scheduler.pin(web, cpu)
            assert check_agreement(host, domid) == [(cpu, True)]
        scheduler.change("xl pause pv", "xl unpause pv")
        assert check_agreement(host, domid) == [(2, False)]
        scheduler.pin(web, 1)
        assert check_agreement(host, domid) == [(1, False)]
        host.succeed(hotplug.make_side_pool([3], "null"))
        host.succeed("xl cpupool-migrate pv side; xl unpause pv")
        assert check_agreement(host, domid) == [(3, True)]
        host.succeed(f"xl cpupool-migrate pv Pool-0; {hotplug.end_side_pool([3])}; xl pause pv")
        check_agreement(host, domid)
        scheduler.restore()


def test_a_destroyed_domains_rows_are_gone(host):
    before = set(mapped(host))
    domid = int(call(host, "create", 1, 3))
    assert set(mapped(host)) - before == {(domid, vcpu) for vcpu in range(3)}
    assert call(host, "rows", domid) == "3"
    call(host, "destroy", domid)
    assert call(host, "rows", domid) == "0"


@pytest.mark.full
def test_rows_follow_a_migration(host):
    nomad = host.guest("nomad", 'type="pvh"', "vcpus=2", 'cpus=["2", "3"]')
    old = nomad.domid()
    host.succeed("xl migrate -s '' nomad 'xl migrate-receive' </dev/null >/tmp/move.log 2>&1", 600)
    new = nomad.domid()
    host.succeed("xl pause nomad")
    assert check_agreement(host, new) == [(2, False), (3, False)]
    assert call(host, "rows", old) == "0"
    nomad.destroy()
    assert call(host, "rows", new) == "0"


def test_only_dom0_may_read_or_hint_and_nobody_may_write(host, guest):
    web = guest("pv")
    web.succeed("modprobe xen-privcmd unrestricted=1")
    mfn = host.succeed("xenhypfs cat /xenio/map").splitlines()[1].split()[1]
    assert (call(host, "find"), call(host, "attach", mfn, 0)) == ("OK", "XMAP")
    assert call(host, "attach", mfn, 1) == "refused"
    assert call(web, "find") == call(web, "hint", web.domid(), 0, 0) == "EPERM"
    assert call(web, "attach", mfn, 0) == "refused"


@with_credit_in_full
def test_a_hint_wakes_a_vcpu_there(host, guest, scheduler):
    web = guest("pv")
    domid = web.domid()
    scheduler.wait_until_let_go()
    for _ in range(2):
        host.succeed("xl pause pv")
        llc = 1 - mapped(host)[domid, 0]["llc"]
        # With dom0 out of the way, the scheduler has no better idea.
        scheduler.pin(host, LLC_CPUS[1 - llc])
        with scheduler.counting() as risen:
            assert call(host, "hint", domid, 0, 2 * llc) == "OK"
        row = mapped(host)[domid, 0]
        assert (row["cpu"], row["touched_by"], risen["wake_hints"]) == (2 * llc, "nic", 1)
        host.succeed("xl unpause pv")
        web.succeed("true")
        row = mapped(host)[domid, 0]
        assert (row["llc"], row["touched_by"]) == (llc, "scheduler")


def test_a_hint_never_beats_the_administrator(host, guest, scheduler):
    web = guest("pv")
    domid = web.domid()
    scheduler.pin(web, 3)
    with loads.spinning(host, [web]):
        assert call(host, "hint", domid, 0, 3) == "EBUSY"
    scheduler.change("xl pause pv", "xl unpause pv")
    with scheduler.counting() as risen:
        assert call(host, "hint", domid, 0, 0) == "EACCES"
        assert mapped(host)[domid, 0]["cpu"] == 3
        scheduler.pin(web, "all", soft=3)
        assert call(host, "hint", domid, 0, 0) == "EACCES"
        scheduler.pin(web, "all")
        scheduler.set("cosched", "off", domain=web)
        assert call(host, "hint", domid, 0, 0) == "EACCES"
    assert (risen["wake_hints_refused"], risen["wake_hints"]) == (3, 0)
    wrong = [(domid, 0, 4), (domid, 0, 0, 1), (domid, 1, 0), (999, 0, 0), (0x7FFF, 0, 0)]
    assert [call(host, "hint", *words) for words in wrong] == ["EINVAL"] * 2 + ["ESRCH"] * 3
    assert mapped(host)[domid, 0]["touched_by"] == "scheduler"


# Credit2's load balancer looks at every pair of vCPUs, paused ones too, and would stall the host.
@pytest.mark.full
@pytest.mark.parametrize("host", [CREDIT], ids=["credit"], indirect=True)
def test_it_holds_1024_domains_and_says_when_it_is_full(host):
    domids = call(host, "create", 1024, 7).split()
    assert {(int(domid), 6) for domid in domids} <= set(mapped(host))
    assert host.status()["map"]["left_out"] == 0

    domids += call(host, "create", 8, 128).split()
    assert host.status()["map"]["left_out"] == 1
    assert "Full: the core map has left out 1 " in host.succeed("xenio status")
    assert f"the core map is full, so d{domids[-1]} " in host.logs.console.read_text()

    assert call(host, "destroy", *domids) == "1032"
    assert host.status()["map"]["left_out"] == 0


@pytest.mark.full
@pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
def test_keeping_it_costs_at_most_30_instructions_a_context_switch(host, guest):
    web = guest("pv")
    # A vCPU that halts in place changes its row too, but makes no context switch.
    switching = changed(host, "xenio set halt-in-place=off", "xenio set halt-in-place=on")
    with switching, host.outside.start(f"ping -q -f {web.address}"):
        host.meter.start()
        host.succeed("sleep 20")
        report = host.meter.stop()
    switches = report.calls("xen", "context_switch")
    cost = sum(
        row["instructions"]
        for row in report.to_json()["symbols"]
        if row["owner"] == "xen" and row["symbol"].startswith("xenio_map_")
    )
    print(f"{cost / switches:.1f} instructions in each of {switches} context switches")
    assert 0 < cost <= 30 * switches
