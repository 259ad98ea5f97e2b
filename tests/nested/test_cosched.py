"""vCPUs that exchange I/O share an LLC."""

import re
from collections import Counter

import pytest

from scheduling import LIGHT, LLC_CPUS, with_credit_in_full, with_each_scheduler
from xenio_lab import loads, xentrace

TRC_XENIO_HOME, TRC_XENIO_MOVE = 0x22C01, 0x22C03


@with_each_scheduler
class TestJoining:
    def test_guest_joins_its_backend_but_not_with_cosched_off(self, host, guest, scheduler):
        web = guest("pv")
        scheduler.set("cosched", "off")
        scheduler.pin(host, LLC_CPUS[0])
        scheduler.pin(web, LLC_CPUS[1])
        with host.outside.stream_to(web, LIGHT):
            host.wait_until(lambda: scheduler.vcpus("pv")[0]["io"])
            with scheduler.counting() as risen:
                scheduler.pin(web, "all")
                seen = [scheduler.vcpus("pv")[0] for _ in range(5)]
            assert not risen["moves"] and all(vcpu["home"] is None for vcpu in seen)
            assert any(vcpu["llc"] == 1 for vcpu in seen)

            with scheduler.counting() as risen:
                host.succeed("xenio set cosched=on")
                _, backend = scheduler.wait_until_paired(web, llc=0)
            assert backend["domid"] == 0 and risen["homes"] >= 2
            (shown,) = (v for v in host.status()["vcpus"] if v["name"] == "pv")
            assert shown["io"] is True and shown["home"] == 0
        scheduler.wait_until_let_go()

    def test_backend_goes_to_a_guest_that_may_not_move(self, host, guest, scheduler):
        web = guest("pv")
        with host.outside.stream_to(web, LIGHT), scheduler.counting() as risen:
            scheduler.pin(web, LLC_CPUS[1])
            scheduler.wait_until_paired(web, llc=1)
            scheduler.pin(web, "all", soft=LLC_CPUS[0])
            scheduler.wait_until_paired(web, llc=0)
        assert risen["moves"]


@with_credit_in_full
class TestOneStream:
    def test_a_steady_stream_keeps_its_home(self, host, guest, scheduler):
        web = guest("pv")
        scheduler.wait_until_let_go()
        with host.outside.stream_to(web):
            home = scheduler.wait_until_paired(web)[0]["home"]
            assert [scheduler.vcpus("pv")[0]["home"] for _ in range(10)] == [home] * 10

    def test_interrupts_stay_put_in_a_home_and_follow_without_one(self, host, guest, scheduler):
        web = guest("pv")

        def dump(key):
            return host.succeed(f"xl dmesg -c >/dev/null; xl debug-keys {key}; xl dmesg")

        nic = host.succeed("basename $(realpath /sys/class/net/eth0/device/..)").strip()
        irqs = re.search(rf"{nic} .*MSIs <(.*)>", dump("Q"))[1].split()

        def nic_cpus():
            # An interrupt moves only when it next fires. Until then its status is 030.
            found = re.findall(r"IRQ: *(\d+) .* status=010 aff:\{([^}]*)\}", dump("i"))
            return {cpus for irq, cpus in found if irq in irqs}

        # Credit2 leaves interrupts behind when it balances its runqueues, so keep dom0 in one.
        for cpus in reversed(LLC_CPUS):
            scheduler.pin(host, cpus)
        before = scheduler.counters()
        with host.outside.start(f"ping -q -f {web.address}"):
            scheduler.wait_for("irqs_stayed", before)
            scheduler.set("cosched", "off")
            # Xen drops an interrupt's move while its last is unfinished, so come to rest first.
            scheduler.pin(host, 0)
            with scheduler.counting() as risen:
                scheduler.pin(host, 1)
                host.wait_until(lambda: nic_cpus() == {"1"})
            assert not risen["irqs_stayed"]

    def test_affinities_that_keep_a_pair_apart_win(self, host, guest, scheduler):
        web = guest("pv")
        scheduler.wait_until_let_go()  # a vCPU is counted once, when it is first refused
        scheduler.pin(host, LLC_CPUS[0])
        scheduler.pin(web, LLC_CPUS[1])
        before = scheduler.counters()
        with host.outside.stream_to(web, LIGHT):
            scheduler.wait_for("refused_affinity", before)
            assert [(v["io"], v["llc"]) for v in scheduler.vcpus("pv")] == [(True, 1)]
            assert {v["llc"] for v in scheduler.vcpus("dom0")} == {0}

    def test_a_saturated_host_takes_its_homes_back(self, host, guest, scheduler):
        web, neighbours = guest("pv"), [guest("second"), guest("third")]
        with host.outside.stream_to(web, LIGHT):
            scheduler.wait_until_paired(web)
            before = scheduler.counters()
            # The guest and both of dom0's vCPUs may share one LLC, so the other needs two more.
            with loads.spinning(host, [host, host, web, *neighbours]):
                scheduler.wait_for("periods_saturated", before)
                host.wait_until(lambda: all(v["home"] is None for v in scheduler.all_vcpus()))
                assert scheduler.vcpus("pv")[0]["io"]
            scheduler.wait_until_paired(web)
            with scheduler.counting() as risen:
                scheduler.wait_for("periods", scheduler.counters())
            assert not risen["periods_saturated"]

    def test_one_domain_can_be_left_alone(self, host, guest, scheduler):
        web = guest("pv")
        with host.outside.stream_to(web, LIGHT):
            scheduler.wait_until_paired(web)
            before = scheduler.counters()
            scheduler.set("cosched", "off", domain=web)
            scheduler.wait_for("refused_off", before)
            assert scheduler.vcpus("pv")[0]["home"] is None

    @pytest.mark.full
    def test_a_busy_neighbour_makes_way(self, host, guest, scheduler):
        web, neighbour = guest("pv"), guest("second")
        scheduler.pin(host, LLC_CPUS[0])
        scheduler.pin(neighbour, LLC_CPUS[0])
        with loads.spinning(host, [neighbour]), host.outside.stream_to(web):
            scheduler.pin(neighbour, "all")
            scheduler.wait_until_paired(web, llc=0)
            host.wait_until(lambda: scheduler.vcpus("second")[0]["llc"] == 1)
            assert loads.cpu_use(host, 3)["second"] > 0.9

    def test_a_home_keeps_clear_of_a_busy_neighbour_that_is_pinned(self, host, guest, scheduler):
        web, neighbour = guest("pv"), guest("second")
        with loads.spinning(host, [neighbour]), host.outside.stream_to(web, LIGHT):
            for llc in (0, 1):
                scheduler.pin(neighbour, LLC_CPUS[llc])
                scheduler.wait_until_paired(web, llc=1 - llc)

    @pytest.mark.full
    def test_no_cpu_idles_while_a_home_is_crowded(self, host, guest, scheduler):
        web, others = guest("pv"), [guest("second"), guest("third")]
        scheduler.set("cosched-wait-us", 1000)
        for machine in (host, *others):
            scheduler.pin(machine, LLC_CPUS[0])
        with host.outside.stream_to(web, LIGHT):
            scheduler.wait_until_paired(web, llc=0)
            before = scheduler.counters()
            with loads.spinning(host, [web, *others]):
                scheduler.wait_for("spills", before)
                # A fair share of its crowded home would be under half a CPU.
                assert loads.cpu_use(host, 3)["pv"] > 0.8
                scheduler.wait_for("refused_capacity", before)

    def test_sending_events_does_not_make_a_guest_io(self, host, guest, scheduler):
        web = guest("pv")
        with web.start(loads.FLOOD_EVENTS) as flood:
            host.wait_until(lambda: "flooding" in flood.out)
            scheduler.wait_until_let_go()
            assert flood.running and len(flood.out.split()) > 3
            assert not scheduler.vcpus("pv")[0]["io"]

    @pytest.mark.full
    def test_decisions_are_traced_and_dumped(self, host, guest, scheduler):
        web = guest("pv")
        domid = web.domid()
        hop = "; ".join(f"xl vcpu-pin 0 all {cpus}; sleep 0.5" for cpus in LLC_CPUS)
        scheduler.pin(host, "all")
        with host.outside.stream_to(web, LIGHT):
            with host.start(f"while :; do {hop}; done"):
                records = xentrace.record(host, xentrace.SCHEDULER_MASK, 4)
            scheduler.wait_until_paired(web)
            dump = host.succeed("xl dmesg -c >/dev/null; xl debug-keys r; xl dmesg")
        for event in (TRC_XENIO_HOME, TRC_XENIO_MOVE):
            assert any(r.event == event and r.words[:2] == (domid, 0) for r in records)
        assert "xenio: cosched=on" in dump and "pairs\t1" in dump and f") {domid}\t0\t" in dump


@pytest.mark.full
@with_each_scheduler
class TestSeveralGuests:
    def test_guest_to_guest(self, host, guest, scheduler):
        one, other = guest("pv"), guest("second")
        with one.stream_to(other, LIGHT):
            host.wait_until(lambda: all(scheduler.vcpus(g.name)[0]["io"] for g in (one, other)))
            host.wait_until(lambda: scheduler.paired(one) or scheduler.paired(other))

    def test_backends_have_only_so_many_followers(self, host, guest, scheduler):
        guests = [guest("pv"), guest("second"), guest("third")]
        scheduler.set("cosched-followers", 1)
        before = scheduler.counters()
        pings = " & ".join(f"ping -q -i 0.01 {each.address}" for each in guests)
        with host.outside.start(f"{pings} & wait"):
            scheduler.wait_for("refused_followers", before)
            host.wait_until(lambda: scheduler.counters()["pairs"])
            homes = [(v["domid"], v["home"]) for v in scheduler.all_vcpus() if v["io"]]
            followers = Counter(home for domid, home in homes if domid)
            assert followers.pop(None) and followers <= Counter(h for d, h in homes if not d)


@pytest.mark.full
@with_each_scheduler
class TestOtherBackends:
    def test_a_guest_with_two_vcpus_and_queues(self, host, scheduler):
        wide = host.guest("wide", "vcpus=2")
        assert wide.succeed("ls /sys/class/net/eth0/queues").split()[:2] == ["rx-0", "rx-1"]
        # Linux may give both queues' receive interrupts to one vCPU.
        for queue in (0, 1):
            irq = int(wide.succeed(f"grep q{queue}-rx /proc/interrupts").partition(":")[0])
            wide.succeed(f"echo {queue} >/proc/irq/{irq}/smp_affinity_list")
        with host.outside.stream_to(wide, f"-P 8 {LIGHT} -b 250K"):
            host.wait_until(lambda: all(v["io"] for v in scheduler.vcpus("wide")))
            scheduler.wait_until_paired(wide)
        wide.destroy()

    def test_a_backend_in_a_driver_domain(self, host, scheduler):
        driver = host.guest("driver", "driver_domain=1", "vif=[]")
        driver.succeed("modprobe xen-netback")
        client = host.guest("client", 'vif=["backend=driver,script="]')
        vif = f"vif{client.domid()}.0"
        driver.succeed(f"ip address add 192.0.2.1/24 dev {vif}; ip link set {vif} up")
        host.succeed("xl vcpu-pin driver all 3")
        with driver.stream_to(client, LIGHT):
            _, backend = scheduler.wait_until_paired(client, llc=1)
            assert backend["name"] == "driver" and backend["backend"]
        client.destroy()
        driver.destroy()
