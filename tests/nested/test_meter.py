"""The meter charges work to the domain, and the module, that did it."""

import pytest

from xenio_lab.loads import SLOW_TICKS

PINGS = 200
WORK = "head -c 2000000 /dev/zero | md5sum"
# MD5 takes 64 steps, each of several instructions, for 64 bytes.
LEAST_WORK = 4 * 2_000_000


def in_user_space(report, owner):
    rows = report.to_json()["symbols"]
    return sum(r["instructions"] for r in rows if (r["owner"], r["symbol"]) == (owner, "[user]"))


@pytest.mark.parametrize("host", [{"meter": True}], indirect=True)
def test_work_goes_to_its_owner(host, guest):
    pv, pvh = guest("pv"), guest("pvh", 'type="pvh"', SLOW_TICKS)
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
