"""Which traffic the policy takes for I/O, and for how long."""

import pytest

from policy.simulator import EXPIRY, LET_GO, Host

NEVER_AGAIN = 10**7


@pytest.mark.parametrize("rate", [100_000, 30_000, 3000, 300, 100])
@pytest.mark.parametrize("load", [0.03, 0.9])
def test_the_defaults_recognise_a_stream_at_any_speed(rate: int, load: float) -> None:
    with Host([4, 4], noise=40) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, rate, (load, load))
        outcome = host.run(500)
        assert outcome[guest].active and outcome[backend].active
        assert outcome[guest].peer == backend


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
        assert host.run(60_000)[guest].io_periods == 0


def test_a_guest_is_charged_only_its_part_of_a_busy_backend() -> None:
    with Host([4, 4]) as host:
        backend, heavy, light = host.vcpu(0), host.vcpu(1), host.vcpu(1)
        host.stream(backend, heavy, 50_000, (0.9, 0.5))
        host.stream(backend, light, 200, (0.004, 0.004))
        outcome = host.run(10_000)
        assert outcome[heavy].io and outcome[light].io_periods == 0


def test_a_stall_does_not_make_a_burst_long() -> None:
    with Host([4, 4], period=1000) as host:
        backend, guest = host.vcpu(0, load=1), host.vcpu(1)
        host.stream(backend, guest, on=100, off=NEVER_AGAIN)
        assert host.run(5000)[guest].io_periods == 0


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
def test_the_events_rule_allows_for_the_length_of_a_period(
    period: int, rate: int, io: bool
) -> None:
    with Host([4, 4], rule="events", period=period, jitter=0, noise=0) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, rate)
        assert host.run(3000)[guest].io == io


def test_a_stream_at_the_threshold_stays_recognised() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest, loads=(0.008, 0.008))
        more = host.stream(backend, guest, loads=(0.008, 0.008))
        assert host.run(1000)[guest].io
        host.stop(more)
        assert host.run(10_000)[guest].io


def test_lending_ends_soon_after_traffic_and_the_home_at_the_expiry() -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0), host.vcpu(1)
        host.stream(backend, guest)
        assert host.run(1000)[guest].active
        host.stop()
        assert not any(state.active for state in host.run(350).vcpus.values())
        assert host.run(EXPIRY - 500).homes(backend, guest) == [0, 0]
        outcome = host.run(300)
        assert (outcome.homes(backend, guest), outcome.planned) == ([None, None], 0)


@pytest.mark.parametrize("backend_load", [0, 1])
@pytest.mark.parametrize(("signals", "every"), [(1, 200), (2, 1000), (4, 1000)])
def test_a_trickle_does_not_keep_a_stream_alive(
    backend_load: int, signals: int, every: int
) -> None:
    with Host([4, 4]) as host:
        backend, guest = host.vcpu(0, load=backend_load), host.vcpu(1)
        host.stream(backend, guest, signals * 1000, (0, 0), on=1, off=every - 1)
        stream = host.stream(backend, guest)
        assert host.run(1000)[guest].io
        host.stop(stream)
        # The trickle may count for as long as the averages remember the stream.
        assert not host.run(LET_GO + 1000)[guest].io


@pytest.mark.parametrize("earlier", ["trickles", "streams that stopped"])
def test_a_stream_is_heard_when_others_held_every_slot(earlier: str) -> None:
    with Host([8, 8]) as host:
        *others, backend = host.domain(*[0] * 9, load=0.3)
        guest = host.vcpu(1)
        for other in others:
            host.stream(other, guest, 10 if earlier == "trickles" else 3000, (0, 0))
        host.run(3000)
        if earlier != "trickles":
            host.stop()
        host.stream(backend, guest)
        assert host.run(1500)[backend].io


def test_ipis_alone_are_not_io() -> None:
    with Host([4, 4]) as host:
        backend, first, second = host.domain(0, 0, 1)
        guest, sibling = host.domain(1, 1)
        host.stream(backend, guest)
        host.stream(first, second)
        host.stream(guest, sibling)
        outcome = host.run(3000)
        assert {vcpu for vcpu, state in outcome.vcpus.items() if state.io} == {backend, guest}


@pytest.mark.parametrize("rule", ["share", "events"])
@pytest.mark.parametrize("period", [1, 30, 1000])
@pytest.mark.parametrize("signals", [2**29, 2**31, 2**32 - 1])
def test_huge_counts_overflow_nothing(rule: str, period: int, signals: int) -> None:
    """Multiplied by 1000 in 32 bits, the first two counts would be zero."""
    with Host([4] * 64, rule=rule, events=100_000, period=period, jitter=0, noise=0) as host:
        backend, guest = host.vcpu(63, load=1), host.vcpu(0, load=1)
        host.stream(backend, guest, signals * 1000, on=1, off=period - 1)
        assert host.run(max(400, 10 * period)).homes(backend, guest) == [63, 63]
        assert host.run(1000 * period).changes == 0
        host.stop()
        assert not host.run(EXPIRY)[guest].io
