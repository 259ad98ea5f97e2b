"""netback's shortcuts run when they should, and a vif still does all that it does on stock."""

import json
import re

import pytest

from vifs import EOI_DELAY, SWITCH, Backend, burst, changed, switched_off

POLL_LIMIT = f"{SWITCH}_poll_us"
PINGS = 20
STREAM = 3000


def ping(host, guest, options):
    assert " 0% packet loss" in host.outside.succeed(f"ping -q {options} {guest.address}")


def test_the_command_switches_live_vifs(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    with changed(host, "xenio set netback=off", "xenio set netback=on"):
        assert host.status()["settings"]["netback"] == "off"
        with backend.counting() as risen:
            ping(host, web, f"-c {PINGS} -i 0.02 -s 1000")
        assert not risen["tx_copied"] and not risen["rx_direct"]
    # The thread delivers whatever has come by the time that it runs, and then lends the ring.
    ping(host, web, "-c 1")
    with backend.counting() as risen:
        ping(host, web, f"-c {PINGS} -i 0.02 -s 1000")
    assert risen["tx_copied"] == PINGS <= risen["rx_direct"]
    assert host.status()["vifs"][backend.name]["tx_copied"] == backend.counters()["tx_copied"]


def test_the_switch_takes_other_words(host):
    script = f"for word in no yes false true; do echo $word > {SWITCH}; cat {SWITCH}; done"
    assert host.succeed(script).split() == ["off", "on"] * 2


def test_bad_settings_are_refused(host):
    for file, value in ((SWITCH, "maybe"), (POLL_LIMIT, 2001), (POLL_LIMIT, "soon")):
        assert "Invalid argument" in host.fail(f"echo {value} > {file}")
    assert host.succeed(f"cat {SWITCH} {POLL_LIMIT}").split() == ["on", "2000"]


def send_out(host, guest, count, buffer=""):
    guest.succeed(burst(count, 1000, f",{host.outside.address},9{buffer}"))


def stream_out(host, guest, buffer=""):
    """The counters that a one-way stream raises."""
    guest.succeed(f"ping -c 1 {host.outside.address}")
    with Backend(host, guest).counting() as risen:
        send_out(host, guest, STREAM, buffer)
    assert risen["tx_copied"] == STREAM
    return risen


def test_only_a_one_way_stream_is_napped_on(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    one_way = stream_out(host, web)
    assert one_way["poll_hits"] <= one_way["polls"] <= one_way["naps"] > 0

    # The last nap has turned the ring's event back on.
    with backend.counting() as two_way:
        ping(host, web, "-c 3 -i 0.2")
        ping(host, web, "-f -c 500")
    assert two_way["tx_batches"] >= 100 and not two_way["naps"]


# The shortest nap, and what Xen may add to it, come to twice 50 us.
@pytest.mark.parametrize("limit", [0, 49])
def test_no_nap_is_taken_that_would_outlast_the_limit(host, guest, limit):
    with changed(host, f"echo {limit} > {POLL_LIMIT}", f"echo 2000 > {POLL_LIMIT}"):
        assert not stream_out(host, guest("pv"))["naps"]


def test_naps_do_not_throttle_a_sender_with_a_small_buffer(host, guest):
    # It has two packets in flight, so a nap for each pair would be STREAM / 2.
    assert stream_out(host, guest("pv"), ",2048")["naps"] < STREAM / 20


def test_a_saturated_cpu_leaves_the_copy_to_the_thread(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    # A try that did not pay, in an earlier test, holds the next one off for up to 16 s.
    ping(host, web, "-c 18 -i 1")
    # The host beyond the NIC is not emulated, and so outruns dom0.
    flood = burst(10**7, 1400, f",{web.address},9")
    with backend.counting() as flooded:
        host.outside.run(f"timeout 4 {flood}")
    assert flooded["rx_spread"] and flooded["rx_direct"] < flooded["tx_packets"]

    # The first may find the flood still filling a queue.
    host.outside.succeed(f"ping -q -c 5 -i 0.2 -w 60 {web.address}")
    with backend.counting() as after:
        ping(host, web, f"-c {PINGS} -i 0.02")
    assert after["rx_direct"] >= PINGS and not after["rx_spread"]


def test_pinning_the_receive_thread_places_the_copy(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    pin = f"taskset -pc {{}} $(pgrep '^{backend.name}-q0-gues')"
    # A stray frame on the other CPU, such as ARP, gives the thread the ring for 0.1 s.
    pings, runs = 150, []
    for cpu in (0, 1):
        with changed(host, pin.format(cpu), pin.format("0-1")), backend.counting() as risen:
            host.succeed(f"taskset -c 0 ping -q -c {pings} -i 0.02 {web.address}")
        runs.append(risen)
    assert runs[0]["rx_direct"] > pings / 2 > runs[1]["rx_direct"], runs


def test_late_eoi_delays_stay_at_stocks_level(host, guest):
    web = guest("pv")

    def traffic():
        with Backend(host, web).counting() as risen:
            ping(host, web, "-f -c 300")
            send_out(host, web, 1500)
            for options in ("-n 4M", "-n 4M -R", "-u -b 0 -l 64 -k 3000"):
                host.outside.iperf3(web, options).succeed()
        return risen

    with switched_off(host):
        stock = traffic()
    ours = traffic()
    print(f"jiffies of delay: {stock[EOI_DELAY]} off, {ours[EOI_DELAY]} on; {dict(ours)}")
    assert ours["tx_copied"] and ours["rx_direct"]
    # Stock has the odd spurious event too. A run of them would double the delay each time.
    assert ours[EOI_DELAY] <= stock[EOI_DELAY] + 3


def test_tc_nft_tcpdump_and_the_statistics_see_every_frame(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    vif, hooks = backend.name, ("ingress", "egress")
    watch = [f"tc qdisc add dev {vif} clsact", "nft add table netdev watch"]
    for hook in hooks:
        watch += [
            f"tc filter add dev {vif} {hook} protocol ip u32 match ip protocol 1 0xff action pass",
            f'nft \'add chain netdev watch {hook} {{ type filter hook {hook} device "{vif}" '
            f"priority 0; }}; add rule netdev watch {hook} ip protocol icmp counter'",
        ]
    undo = f"tc qdisc del dev {vif} clsact; nft delete table netdev watch"
    with (
        changed(host, "; ".join(watch), undo),
        host.start(f"tcpdump -n -i {vif} -c {2 * PINGS} icmp 2>&1") as tcpdump,
    ):
        host.wait_until(lambda: "listening on" in tcpdump.out)
        with backend.counting() as risen:
            ping(host, web, f"-c {PINGS} -l 5 -i 0.02 -s 1000")
        assert tcpdump.succeed().count("ICMP echo") == 2 * PINGS
        rules = host.succeed("nft list table netdev watch")
        assert re.findall(r"counter packets (\d+)", rules) == [str(PINGS)] * 2
        for hook in hooks:
            assert f" {PINGS} pkt " in host.succeed(f"tc -s filter show dev {vif} {hook}")
    assert risen["tx_copied"] == PINGS <= risen["rx_packets"]
    assert PINGS - 1 <= risen["rx_direct"] <= risen["tx_packets"]


def test_a_rate_limit_holds(host, guest):
    web = guest("pv")
    backend = Backend(host, web)
    with backend.rate_limited(5000, 100_000), backend.counting() as risen:
        report = host.outside.iperf3(web, "--json -R -u -b 2M -l 1000 -t 3 -O 1").succeed()
    received = json.loads(report[report.rindex('{\n\t"start"') :])["end"]["sum_received"]
    assert risen["tx_copied"]
    assert 0 < received["bytes"] <= 1.2 * 50_000 * received["seconds"]
