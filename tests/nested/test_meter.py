"""The meter charges work to the domain, and the module, that did it."""

import pytest

metered = pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
PINGS = 200
ROUNDS = 50_000_000
WORK = "head -c 2000000 /dev/zero | md5sum"
# MD5 takes 64 steps, each of several instructions, for 64 bytes.
LEAST_WORK = 4 * 2_000_000


def in_user_space(report, owner):
    rows = report.to_json()["symbols"]
    return sum(r["instructions"] for r in rows if (r["owner"], r["symbol"]) == (owner, "[user]"))


@pytest.fixture
def guests(host, guest):
    """At hardware's pace, or a PVH guest's tick could outlast its period."""
    both = guest("pv"), guest("pvh", 'type="pvh"')
    with host.clock.slowed():
        yield both


def loop(rounds, pause):
    """A command whose loop takes three instructions a round: nop or pause, dec, and jnz."""
    code = f"{'f390' if pause else '6690'} 48ffcf 75f9 c3"
    return f"""python3 -IS -c '
import ctypes
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
code = libc.mmap(None, 4096, 7, 0x22, -1, 0)
ctypes.memmove(code, bytes.fromhex("{code}"), 8)
ctypes.CFUNCTYPE(None, ctypes.c_long)(code)({rounds})'"""


@metered
@pytest.mark.parametrize("pause", [False, True], ids=["work", "poll"])
def test_planted_work_is_charged_in_full(host, guests, pause):
    def charged(rounds):
        host.meter.start()
        guests[1].succeed(loop(rounds, pause))
        counts = host.meter.stop(guest_symbols=True).total("pvh")
        assert (counts.spinning > 2 * ROUNDS) == (pause and rounds > 1)
        return counts.instructions - counts.stalled

    charged(1)
    assert charged(ROUNDS + 1) - charged(1) == pytest.approx(3 * ROUNDS, rel=0.02)


@metered
def test_xen_is_given_the_next_rip_and_traps_no_rdtsc(host, guests):
    host.meter.start()
    for each in guests:
        host.outside.succeed(f"ping -q -f -c {PINGS} {each.address}")
    report = host.meter.stop()
    assert report.total("xen").exits > PINGS
    assert not report.calls("xen", "pv_soft_rdtsc")
    assert not report.calls("xen", "hvm_rdtsc_intercept")
    assert "Next-RIP" in host.succeed("xl dmesg")


@metered
def test_work_goes_to_its_owner(host, guests):
    pv, pvh = guests
    for busy in (pv, pvh):
        host.meter.start()
        busy.succeed(WORK)
        report = host.meter.stop()
        (other,) = {"pv", "pvh"} - {busy.name}
        assert in_user_space(report, busy.name) > LEAST_WORK, report.summary()
        assert in_user_space(report, other) < LEAST_WORK / 10, report.summary()
        assert report.total("unknown").instructions < report.total().instructions / 1000

    host.meter.start()
    host.outside.succeed(f"ping -q -f -c {PINGS} {pv.address}")
    report = host.meter.stop()
    assert 50 < report.total("dom0", module="bridge").instructions / (2 * PINGS) < 2000
    symbols = {(row["owner"], row["symbol"]) for row in report.to_json()["symbols"]}
    assert {("xen", "do_grant_table_op"), ("dom0", "xenvif_start_xmit")} <= symbols
