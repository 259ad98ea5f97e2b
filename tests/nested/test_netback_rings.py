"""Whatever a guest puts on its rings, netback answers as Debian's does, and harms nobody else.

The frontend is the test's own, and dom0 sends each of its frames back to it. The same
expectations hold with the switch off, with it on, and on a stock host. SEED= in the environment
gives other random rings.
"""

import os
from random import Random

import pytest

from vifs import SWITCH, changed, switched_off
from xenio_frontend import cases, netif, stock
from xenio_frontend.netif import FOREIGN, PAGE, READ_ONLY, RING, UNKNOWN
from xenio_frontend.vif import Vif

SEED = os.environ.get("SEED", "1")
GENERAL_ERROR, BAD_REFERENCE = -1, -3  # Xen's, for a grant operation

full = pytest.mark.full
BACKENDS = [
    pytest.param({}, "off", id="off"),
    pytest.param({}, "on", id="on"),
    pytest.param({"stock": True}, None, id="stock", marks=full),
]

on_each_backend = pytest.mark.parametrize(("host", "switch"), BACKENDS, indirect=True)


@pytest.fixture
def switch(request, host):
    if not request.param:
        yield None
        return
    before = host.succeed(f"echo $(< {SWITCH}); echo {request.param} > {SWITCH}").strip()
    yield request.param
    host.succeed(f"echo {before} > {SWITCH}")


@pytest.fixture(scope="session")
def vifs():
    """By host. A vif lasts as long as its guest."""
    vifs = {}
    yield vifs
    for vif in vifs.values():
        vif.close()


def connected(host, guest, vifs, xenio):
    if host not in vifs:
        vifs[host] = Vif(host, guest("rogue"))
    vifs[host].xenio = xenio
    if vifs[host].spoilt:
        vifs[host].renew()
    return vifs[host]


@pytest.fixture
def vif(host, switch, guest, vifs):
    return connected(host, guest, vifs, xenio=switch is not None)


class Neighbour:
    """Another guest, which takes a TCP stream throughout a test."""

    def __init__(self, host, guest, stream):
        self.address = guest.address
        self._host, self._stream = host, stream
        self._counter = f"/sys/class/net/vif{guest.domid()}.0/statistics/tx_bytes"

    def _received(self):
        assert self._stream.running, f"the neighbour's stream has ended:\n{self._stream.out}"
        return int(self._host.succeed(f"echo $(< {self._counter})"))

    def goes_on(self):
        goal = self._received() + 32_000
        self._host.wait_until(lambda: self._received() > goal)


@pytest.fixture
def neighbour(host, vif, guest):
    other = guest("pv")
    with host.outside.stream_to(other, "-b 1M -l 8K") as stream:
        yield Neighbour(host, other, stream)


def packets(*sizes):
    random = Random(repr(sizes))
    return [entry for size in sizes for entry in netif.packet(random, [size])]


def test_the_model_of_stock_agrees_with_the_fixed_cases():
    for group, disabled in ((cases.SURVIVED, False), (cases.FATAL + cases.MORE_FATAL, True)):
        for case in group:
            outcome = stock.predict(case.ring)
            found = outcome.marks, len(outcome.frames), outcome.disabled
            assert found == (case.marks, case.frames, disabled), case.title
            assert max(len(case.ring), outcome.buffers) <= RING, case.title
            assert sum(map(len, outcome.frames)) <= cases.MOST_BYTES, case.title


@on_each_backend
class TestTransmit:
    def test_the_new_paths_run_only_when_switched_on(self, vif, switch):
        if not switch:
            vif.host.succeed(f"test ! -e {SWITCH}; test ! -e {vif.files}/xenio")
            return
        counters = "xenio/tx_copied", "xenio/rx_direct"
        vif.check("beforehand", packets(60))  # the thread lends its ring after this
        before = vif.numbers(*counters)
        vif.check("good packets", packets(60, 128, 129, 1000, 1514))
        after = vif.numbers(*counters)
        copied, direct = (now - then for now, then in zip(after, before, strict=True))
        assert (copied, direct > 0) == ((3, True) if switch == "on" else (0, False))

    def test_fixed_and_random_rings_get_stocks_responses(self, vif, neighbour):
        for case in cases.SURVIVED:
            vif.check(case.title, case.ring)
        for seed in (f"{SEED}/{number}" for number in range(10)):
            vif.check(f"random_ring({seed!r})", cases.random_ring(seed))
        neighbour.goes_on()

    def test_an_empty_19th_slot_is_answered_once(self, vif, switch):
        if not switch:
            pytest.skip("Debian's netback reads past the packet's slots")
        for size in (10, 1000):
            ring = netif.packet(Random(0), [128] + [size] * 17 + [0])
            vif.check(f"17 slots of {size} and an empty one", ring + packets(60, PAGE))

    def test_fatal_rings_disable_their_own_vif_alone(self, vif, neighbour):
        for case in cases.FATAL:
            vif.check(case.title, case.ring)
        run_away(vif, RING + 1)
        neighbour.goes_on()

    @full
    def test_every_other_fatal_ring_does_too(self, vif, neighbour):
        for case in cases.MORE_FATAL:
            vif.check(case.title, case.ring)
        for seed in (f"{SEED}/{number}" for number in range(8)):
            vif.check(f"random_ring({seed!r}, True)", cases.random_ring(seed, disabling=True))
        for distance in (2**31, -1):
            run_away(vif, distance)
        neighbour.goes_on()

    @full
    @pytest.mark.parametrize("shared_port", [False, True], ids=["two-ports", "one-port"])
    def test_many_random_rings_get_stocks_responses(self, vif, neighbour, shared_port):
        vif.renew(shared_port)
        for seed in (f"{SEED}/{shared_port}/{number}" for number in range(100)):
            vif.check(f"random_ring({seed!r})", cases.random_ring(seed))
        vif.spoilt = shared_port
        neighbour.goes_on()


def test_large_packets_that_are_copied_get_stocks_responses(host, guest, vifs):
    """With RPS they come back later, so netback does not see that they go to a guest."""
    vif = connected(host, guest, vifs, xenio=True)
    steering = f"{vif.files}/queues/rx-0/rps_cpus"
    shapes = [66] + [3850] * 17, [PAGE] + [3600] * 17, [PAGE] * 15, [100, 20, PAGE, 1, PAGE]
    with changed(host, f"echo 1 > {steering}", f"echo 0 > {steering}"):
        vif.check("beforehand", netif.packet(Random(0), [PAGE] * 2))
        [before] = vif.numbers("xenio/tx_copied_large")
        for sizes in shapes:
            bad = ({}, {0: UNKNOWN}, {1: FOREIGN}, {len(sizes) - 1: UNKNOWN}, {})
            ring = [entry for pages in bad for entry in netif.packet(Random(0), sizes, pages=pages)]
            vif.check(f"slots of {sizes}, with bad grants", ring)
        assert vif.numbers("xenio/tx_copied_large")[0] - before >= 3 * len(bad)
        for seed in (f"{SEED}/copied/{number}" for number in range(10)):
            vif.check(f"random_ring({seed!r})", cases.random_ring(seed))


def run_away(vif, distance):
    title = f"a producer index that jumps by {distance}"
    vif.check(f"before {title}", packets(1000))
    vif.driver.tx.claim(distance)
    vif.await_disabling(title)
    assert not vif.driver.tx.pull(0), f"{title} was answered"


@on_each_backend
class TestReceive:
    def test_a_bad_buffer_loses_its_own_contents_only(self, vif):
        driver = vif.driver
        errors = {UNKNOWN: BAD_REFERENCE, FOREIGN: GENERAL_ERROR, READ_ONLY: GENERAL_ERROR}
        for page, error in errors.items():
            # Seven buffers: the last frame takes three.
            ring = packets(60, 60, 1000, 1000) + netif.packet(Random(0), [3000] * 3)
            sent = stock.predict(ring).frames
            driver.offer(7, bad={0: page, 3: page, 5: page})
            driver.send(ring)
            assert driver.answers(len(ring)) == "." * len(ring), page
            frames = driver.receive(7)
            statuses = [[error], [60], [1000], [error], [PAGE, error, 9000 - 2 * PAGE]]
            assert [frame.statuses for frame in frames] == statuses, page
            data = [b"", sent[1], sent[2], b"", sent[4][:PAGE] + sent[4][2 * PAGE :]]
            assert [frame.data for frame in frames] == data, page
        assert driver.forbidden_pages_are_blank()
        vif.check("afterwards", packets(60, 1000, PAGE))

    def test_a_runaway_producer_gets_errors_for_the_buffers_it_lacks(self, vif):
        driver, ring = vif.driver, packets(*[60] * 160)
        vif.spoilt = True
        driver.offer(RING)
        driver.rx.claim(2**30)
        frames = []
        for _ in range(2):
            driver.send(ring)
            assert driver.answers(len(ring)) == "." * len(ring)
            frames += driver.receive(len(ring))
        assert [frame.data for frame in frames[:RING]] == (stock.predict(ring).frames * 2)[:RING]
        # On its second lap netback takes its own responses for requests.
        assert [frame.statuses for frame in frames[RING:]] == [[BAD_REFERENCE]] * (320 - RING)

    def test_frames_wait_for_buffers(self, vif):
        driver, ring = vif.driver, packets(60, 100, 128)
        vif.check("beforehand", packets(60))  # or a minute's idling would count as a stall
        driver.send(ring)
        assert driver.answers(3) == "..."
        assert not driver.receive(1, seconds=0.2)
        for frame in stock.predict(ring).frames:
            driver.offer(1)
            assert [each.data for each in driver.receive(1)] == [frame], vif.state()

    def test_a_receiver_that_stops_holds_up_nobody_and_recovers(self, host, vif, neighbour):
        driver, size = vif.driver, 1400
        vif.check("beforehand", packets(60))  # or a minute's idling would count as a stall
        held, limit = vif.flood(600, size)
        assert limit <= 512 * 1024 and limit - size < held < limit + size
        neighbour.goes_on()
        # With no deadline, ping would give the last replies only twice the longest round trip.
        replies = host.outside.succeed(f"ping -c 10 -i 0.05 -w 8 {neighbour.address}")
        assert all(f"icmp_seq={number} " in replies for number in range(1, 11))

        # Frames expire after ten seconds, so there is no telling how many are left.
        frames = []
        while True:
            driver.top_up(RING)
            if not (batch := driver.receive(RING, seconds=1)):
                break
            frames += [frame.data for frame in batch]
        numbers = [frame[14:16] for frame in frames]
        assert numbers == sorted(set(numbers)), "frames came twice, or out of order"
        assert all(frame[14:] == frame[14:16] * ((size - 14) // 2) for frame in frames)
        vif.catch_up()
        vif.check("afterwards", packets(60, 1000, PAGE))
        vif.spoilt = True  # buffers are left on offer

    @full
    def test_a_long_stall_takes_the_carrier_away_until_buffers_come(self, host, vif, neighbour):
        def stalled():
            vif.flood(1, 100)
            return vif.numbers("carrier") == [0]

        host.wait_until(stalled, timeout=120)
        neighbour.goes_on()
        vif.driver.offer(1)
        vif.driver.remote.flush()
        host.wait_until(lambda: vif.numbers("carrier") == [1])
        vif.catch_up()
        vif.check("afterwards", packets(60, 1000, PAGE))


@pytest.mark.parametrize("switch", ["on"], indirect=True)
def test_hashes_come_on_the_direct_path_as_from_the_thread(host, vif):
    driver, tcp = vif.driver, cases.tcp()
    ring = packets(60) + netif.packet(Random(0), [1000], **tcp)
    ring += netif.packet(Random(0), [54, 3000], extras=[netif.gso(1448)], **tcp)
    vif.spoilt = True
    driver.ask_for_hashes()
    # With one queue, only a qdisc computes a hash. As the root, an empty one would be bypassed.
    add = f"tc qdisc replace dev {vif.name}"
    host.succeed(f"{add} root handle 1: prio; {add} parent 1:2 fq_codel flows 1")

    def echo():
        driver.top_up(RING)
        driver.send(ring)
        driver.answers(len(ring))
        return driver.receive(7)

    with switched_off(host):
        expected = echo()
    kinds = [[extra[0] for extra in frame.extras] for frame in expected]
    assert kinds == [[netif.HASH], [netif.HASH], [netif.GSO, netif.HASH]]
    assert echo() == expected  # the thread lends its ring after this
    (before,) = vif.numbers("xenio/rx_direct")
    assert echo() == expected and vif.numbers("xenio/rx_direct") > [before]


@on_each_backend
class TestEvents:
    def test_responses_come_whatever_rsp_event_says(self, vif):
        rings = vif.driver.tx, vif.driver.rx
        for distance in (0, -1, 1, RING + 1, 2**31):
            for ring in rings:
                ring.rsp_event = ring.consumed + distance
            vif.check(f"rsp_event {distance} ahead", packets(60, 1000, PAGE))
        for ring in rings:
            ring.rsp_event = None
        vif.check("afterwards", packets(60, 1000, PAGE))

    def test_events_without_work_are_throttled(self, vif, neighbour):
        driver, delay = vif.driver, "device/xenbus/jiffies_eoi_delayed"
        for name, ring in (("transmit", driver.tx), ("receive", driver.rx)):
            before = vif.numbers(delay)
            for _ in range(10):
                driver.remote.notify(ring.port, 200)
                assert not ring.pull(1, seconds=0.02)
            assert vif.numbers(delay) > before, f"no delay for the {name} ring's events"
            vif.check(f"after a flood of {name} events", packets(60, 1000, PAGE))
        neighbour.goes_on()
