"""Which traffic the policy takes for I/O, whom it credits, and for how long."""

import pytest

from policy.simulator import EXPIRY, LET_GO, Host

NEVER_AGAIN = 10**7
EVENT = 256  # bytes


@pytest.mark.parametrize("rate", [100_000, 30_000, 3000, 300, 100])
@pytest.mark.parametrize("load", [0.003, 0.9])
def test_the_defaults_recognise_a_stream_at_any_speed(rate: int, load: float) -> None:
    with Host([4, 4], noise=40) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, rate, (load, load))
        outcome = host.run(500 if rate > 100 else 800)
        assert outcome[guest].active and outcome[backend].active
        assert (outcome[guest].peer, outcome[backend].peer) == (backend, guest)


@pytest.mark.parametrize("backend_is", ["idle", "computing", "streaming"])
@pytest.mark.parametrize(
    "traffic",
    [
        pytest.param({"rate": 20}, id="trickle"),
        pytest.param({"rate": 4000, "on": 1, "off": 199}, id="trickle in fours"),
        pytest.param({"rate": 5000, "on": 120, "off": NEVER_AGAIN}, id="xenstore burst"),
        pytest.param({"rate": 5000, "on": 60, "off": 3000}, id="xenstore polling"),
    ],
)
def test_light_traffic_is_never_io(backend_is: str, traffic: dict[str, int]) -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0, load=backend_is == "computing"), host.vcpu(1, load=1)
        if backend_is == "streaming":
            host.stream(backend, host.vcpu(0), 300, (0.9, 0.5))
        host.stream(backend, guest, loads=(0.02, 0), **traffic)
        assert host.run(60_000)[guest].io_rounds == 0


def test_broadcasts_keep_no_guest_tracked() -> None:
    with Host([4, 4]) as host:
        backend = host.vcpu(0)
        host.stream(backend, host.vcpu(1))
        for _ in range(50):
            host.stream(backend, host.vcpu(1), 10, (0, 0), size=60)
        host.run(1000)
        assert {host.run(100).tracked for _ in range(50)} == {2}


def test_a_guest_is_charged_only_its_part_of_a_busy_backend() -> None:
    with Host([4, 4]) as host:
        backend, heavy, light = host.vcpu(0), host.vcpu(1), host.vcpu(1, load=1)
        host.stream(backend, heavy, 5000, (0.9, 0.5), size=60_000)
        host.stream(backend, light, 200, (0.0004, 0.0004), size=100)
        outcome = host.run(10_000)
        assert outcome[heavy].io and outcome[light].io_rounds == 0


def test_an_idle_guest_is_not_charged_with_a_backends_other_work() -> None:
    with Host([4, 4]) as host:
        qemu, guest = host.vcpu(0, load=1), host.vcpu(1)
        host.stream(qemu, guest, 100, (0.0004, 0.0004))
        assert host.run(10_000)[guest].io_rounds == 0


def test_traffic_that_rss_spreads_thinly_counts_as_a_whole() -> None:
    with Host([4, 4], rule="events", events=150) as host:
        backends, guest = host.domain(*[0] * 16), host.vcpu(1)
        for backend in backends:
            host.stream(backend, guest, 500, (0.01, 0.01))
        outcome = host.run(1000)
        assert outcome[guest].io and all(outcome[backend].io for backend in backends)


def test_a_link_weighs_its_bytes_and_not_its_batches_or_its_backends_time() -> None:
    with Host([4, 4]) as host:
        busy, bulky = host.vcpu(0, [0], load=0.8), host.vcpu(1, [1])
        guest = host.vcpu(0)
        host.stream(busy, guest, 5000, size=100)
        host.stream(bulky, guest, 200, size=60_000)
        assert host.run(5000)[guest].peer == bulky


@pytest.mark.parametrize("signalled", [100, 5])
def test_grants_go_to_the_vcpu_that_each_backend_serves(signalled: int) -> None:
    """Every backend vCPU jumps between guests. The simulator fails on any false link."""
    with Host([8] * 4, noise=0) as host:
        backends, expected = host.domain(0, 1, 2, 3), {}
        for first in range(8):
            for n, vcpu in enumerate(host.domain(0, 1, 2, 3)):
                size, backend = 1000 * 4**n, backends[(first + n) % 4]
                host.stream(backend, vcpu, 1000, (0.05, 0.02), size=size, signalled=signalled)
                expected[vcpu] = pytest.approx(1000 * (size + EVENT * signalled / 100), rel=0.02)
        outcome = host.run(8000)
        assert {vcpu: outcome[vcpu].traffic for vcpu in expected} == expected


def test_grants_go_to_the_right_queue_of_a_backend_that_serves_two() -> None:
    with Host([4, 4], noise=0) as host:
        backend, (heavy, light) = host.vcpu(0), host.domain(1, 1)
        host.stream(backend, heavy, 1000, size=50_000)
        host.stream(backend, light, 1000, size=100)
        outcome = host.run(3000)
        assert outcome[heavy].traffic == pytest.approx(1000 * (50_000 + EVENT), rel=0.02)
        assert outcome[light].traffic == pytest.approx(1000 * (100 + EVENT), rel=0.02)


def test_a_guest_that_only_polls_is_found_by_its_grants() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, size=1500, signalled=0)
        assert host.run(1000)[guest].peer == backend


def test_a_stall_does_not_make_a_burst_long() -> None:
    with Host([4, 4], period=1000) as host:
        backend, guest = host.vcpu(0, load=1), host.vcpu(1)
        host.stream(backend, guest, on=100, off=NEVER_AGAIN)
        assert host.run(5000)[guest].io_rounds == 0


@pytest.mark.parametrize(
    ("events", "signals", "io"),
    [(150, 147, False), (150, 149, False), (150, 150, True), (150, 153, True), (30, 30, True)],
)
def test_the_events_rule_counts_signals_in_30_ms(events: int, signals: int, io: bool) -> None:
    with Host([4, 4], rule="events", events=events, jitter=0, noise=0) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        # One clump in each period. The rule takes no notice of load.
        host.stream(backend, guest, signals * 1000, (0, 0), on=1, off=29)
        assert host.run(3000)[guest].io == io


@pytest.mark.parametrize(("rate", "io"), [(4800, False), (5200, True)])
@pytest.mark.parametrize("period", [10, 60])
def test_the_events_rule_allows_for_the_length_of_a_round(period: int, rate: int, io: bool) -> None:
    with Host([4, 4], rule="events", period=period, jitter=0, noise=0) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, rate)
        assert host.run(3000)[guest].io == io


def test_a_stream_at_the_threshold_stays_recognised() -> None:
    with Host([4, 4], noise=0) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, loads=(0.0009, 0.0009))
        assert not host.run(3000)[guest].io
        more = host.stream(backend, guest, loads=(0.0009, 0.0009))
        assert host.run(1000)[guest].io
        host.stop(more)
        assert host.run(10_000)[guest].io


def test_lending_ends_soon_after_traffic_and_the_home_at_the_expiry() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        homes = host.run(1000).homes(backend, guest)
        assert None not in homes
        host.stop()
        assert not any(state.active for state in host.run(350).vcpus.values())
        assert host.run(EXPIRY - 500).homes(backend, guest) == homes
        outcome = host.run(300)
        assert (outcome.homes(backend, guest), outcome.tracked) == ([None, None], 0)


@pytest.mark.parametrize("backend_load", [0, 1])
@pytest.mark.parametrize(("signals", "every"), [(1, 200), (2, 1000), (4, 1000)])
def test_a_trickle_does_not_keep_a_stream_alive(
    backend_load: int, signals: int, every: int
) -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0, load=backend_load), host.vcpu(1, load=1)
        host.stream(backend, guest, signals * 1000, (0, 0), on=1, off=every - 1)
        stream = host.stream(backend, guest)
        assert host.run(1000)[guest].io
        host.stop(stream)
        # The trickle may count for as long as the bucket remembers the stream.
        assert not host.run(LET_GO + 1000)[guest].io


@pytest.mark.parametrize("earlier", ["trickles", "streams", "streams that stopped"])
def test_a_heavy_sender_is_heard_when_others_hold_every_slot(earlier: str) -> None:
    with Host([8, 8]) as host:
        *others, backend = host.domain(*[0] * 128)
        guest = host.vcpu(1)
        for other in others:
            host.stream(other, guest, 2 if earlier == "trickles" else 40, (0.001, 0.001))
        host.run(3000)
        if earlier == "streams that stopped":
            host.stop()
        host.stream(backend, guest, size=1500)
        assert host.run(5000)[guest].peer == backend


def test_ipis_alone_are_not_io() -> None:
    with Host([4, 4]) as host:
        backend, first, second = host.domain(0, 0, 1)
        guest, sibling = host.domain(1, 1)
        host.stream(backend, guest)
        host.stream(first, second)
        host.stream(guest, sibling)
        outcome = host.run(3000)
        assert {vcpu for vcpu, state in outcome.vcpus.items() if state.io} == {backend, guest}


def test_ipis_keep_no_backends_alive() -> None:
    with Host([4, 4]) as host:
        backends = host.domain(0, 1)
        streams = [host.stream(backend, host.vcpu(0)) for backend in backends]
        host.stream(*backends)
        host.stream(*reversed(backends))
        host.run(1000)
        host.stop(*streams)
        assert host.run(LET_GO + 1000).tracked == 0


@pytest.mark.parametrize("rule", ["share", "events"])
@pytest.mark.parametrize("period", [1, 30, 1000])
@pytest.mark.parametrize("size", [2**20, 2**24, 2**32 - 1])
def test_huge_counts_break_nothing(rule: str, period: int, size: int) -> None:
    with Host([4] * 64, rule=rule, period=period, jitter=0, noise=0) as host:
        backend, guest = host.vcpu(63, [63], load=1), host.vcpu(0, load=1)
        host.stream(backend, guest, 5000, size=size)
        assert host.run(max(500, 20 * period)).homes(backend, guest) == [63, 63]
        assert host.run(100 * period).changes == 0
        host.stop()
        assert not host.run(EXPIRY)[guest].io
