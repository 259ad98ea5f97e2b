"""Whatever the administrator does under traffic is obeyed, and strands no vCPU."""

import pytest

from scheduling import LLC_CPUS, with_credit_in_full
from xenio_lab import hotplug, loads

pytestmark = with_credit_in_full


def pinged(host, guest):
    """Traffic that outlasts a pause, a restore, or the guest itself."""
    return host.outside.start(f"while :; do ping -q -i 0.01 -w 5 {guest.address}; done")


@pytest.fixture
def web(host, guest, scheduler):
    """A guest that is paired before the test, and pairs again after it."""
    web = guest("pv")
    with pinged(host, web):
        scheduler.wait_until_paired(web)
        yield web
        scheduler.restore()
        scheduler.wait_until_paired(web)
        for machine in (host, web):
            machine.succeed("for cpu in $(seq 0 $(($(nproc) - 1))); do taskset -c $cpu true; done")


def affinities(host):
    return [line.split(None, 6)[6] for line in host.succeed("xl vcpu-list").splitlines()[1:]]


def cpus_seen(scheduler, name):
    return {vcpu["cpu"] for _ in range(3) for vcpu in scheduler.vcpus(name)}


def test_affinities(host, web, scheduler):
    assert set(affinities(host)) == {"all / all"}
    for hard, soft, allowed in (("3", "all", {3}), ("1-2", "1", {1, 2}), ("0", "2-3", {0})):
        scheduler.pin(web, hard, soft)
        scheduler.wait_until_paired(web, llc=min(allowed) // 2)
        assert cpus_seen(scheduler, "pv") <= allowed
        assert set(affinities(host)) == {"all / all", f"{hard} / {soft}"}


@pytest.mark.full
def test_weights_and_caps(host, web, scheduler):
    tool = f"xl sched-{host.options.sched}"
    scheduler.change(f"{tool} -d pv -w 100 -c 30", f"{tool} -d pv -w 256 -c 0")
    scheduler.change(f"{tool} -d 0 -w 1000", f"{tool} -d 0 -w 256")
    with loads.spinning(host, [web]):
        assert 0.15 < loads.cpu_use(host, 4)["pv"] < 0.36
    assert host.succeed(f"{tool} -d pv").split()[-2:] == ["100", "30"]
    assert host.succeed(f"{tool} -d 0").split()[-2:] == ["1000", "0"]


@pytest.mark.parametrize("other", ["credit", "credit2", "null"])
def test_cpupools(host, web, scheduler, other):
    scheduler.pin(host, "all")
    host.succeed(f"{hotplug.make_side_pool([3], other)}; xl cpupool-migrate pv side")
    if other == "null":
        assert "neither credit nor credit2" in host.fail("xenio set steal=on --domain pv")
        assert scheduler.vcpus("pv")[0]["home"] is None
    else:
        scheduler.wait_until_paired(web, llc=1)
    assert cpus_seen(scheduler, "pv") == {3} and 3 not in cpus_seen(scheduler, "dom0")
    host.succeed(f"xl cpupool-migrate pv Pool-0; {hotplug.end_side_pool([3])}")


def test_the_home_llc_goes_offline(host, web, scheduler):
    scheduler.pin(web, "all", soft=LLC_CPUS[1])
    scheduler.wait_until_paired(web, llc=1)
    host.succeed(hotplug.offline([2, 3]))
    assert host.status()["llcs"] == [[0, 1], []]
    scheduler.wait_until_paired(web, llc=0)
    host.succeed(hotplug.online([3, 2]))
    assert host.status()["llcs"] == [[0, 1], [2, 3]]
    scheduler.wait_until_paired(web, llc=1)


def test_vcpu_hotplug(host, web, scheduler):
    online = "/sys/devices/system/cpu/cpu1/online"
    scheduler.change(f"echo 0 >{online}", f"echo 1 >{online}")
    host.wait_until(lambda: not scheduler.vcpus("dom0")[1]["io"])
    assert scheduler.wait_until_paired(web)[1]["vcpu"] == 0


def test_pause(host, web, scheduler):
    host.succeed("xl pause pv")
    ran = scheduler.vcpus("pv")[0]["running_ns"]
    scheduler.pin(host, LLC_CPUS[1 - scheduler.vcpus("pv")[0]["llc"]])
    assert scheduler.vcpus("pv")[0]["running_ns"] == ran
    host.succeed("xl unpause pv")


@pytest.mark.full
def test_save_restore_destroy_and_a_reused_id(host, scheduler):
    brief = host.guest("brief")
    domid = brief.domid()
    with pinged(host, brief):
        scheduler.wait_until_paired(brief)
        host.succeed("xenio set cosched=on steal=on --domain brief")
        # -D keeps the id, which libxl would otherwise hold back for a minute.
        host.succeed("xl save -D brief /tmp/brief; rm -f /run/xen/domid-history", 300)
        host.succeed("xl restore -p /tmp/brief; rm /tmp/brief", 300)
        status = host.status()
        (heir,) = (v for v in status["vcpus"] if v["domid"] == domid)
        assert (heir["io"], heir["home"], heir["peer_domid"]) == (False, None, None)
        (choices,) = (d for d in status["domains"] if d["domid"] == domid)
        assert (choices["cosched"], choices["steal"]) == ("default", "default")

        host.succeed("xl unpause brief")
        scheduler.wait_until_paired(brief)
        brief.succeed("true")
        brief.destroy()
    scheduler.wait_until_let_go()
