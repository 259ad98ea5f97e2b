"""Unmodified guests send and receive exactly the right bytes, on the fast path."""

import pytest

from scheduling import CREDIT, CREDIT2

MEBIBYTES = 6
HOSTS = [
    pytest.param(CREDIT2, id="credit2"),
    pytest.param(CREDIT, id="credit", marks=pytest.mark.full),
    pytest.param({"kernel": "6.12"}, id="6.12", marks=pytest.mark.full),
]
# The host beyond the NIC has bash, but need not have nc.
FETCH = "cat </dev/tcp/{}/9000"
STORE = "cat data >/dev/tcp/{}/9000"


@pytest.mark.parametrize("host", HOSTS, indirect=True)
@pytest.mark.parametrize("config", [("pv",), ("pvh", 'type="pvh"')], ids=["pv", "pvh"])
def test_data_arrives_intact_both_ways(host, guest, config):
    web = guest(*config)
    assert web.succeed("cat /sys/hypervisor/guest_type").strip().lower() == config[0]
    fast = host.status()["bridges"]["xenbr0"]["fast"]
    sent = host.outside.succeed(f"head -c {MEBIBYTES}M /dev/urandom | tee data | sha256sum")

    with web.start("nc -l -p 9000 -e sh -c 'cat >data'") as server:
        web.wait_for_port(9000)
        host.outside.succeed(STORE.format(web.address))
        server.succeed()
    assert web.succeed("sha256sum <data") == sent

    with web.start("nc -l -p 9000 -e cat data"):
        web.wait_for_port(9000)
        assert host.outside.succeed(f"{FETCH.format(web.address)} | sha256sum") == sent
    web.succeed("rm data")

    # dom0 may merge frames into 64 KiB before the bridge sees them.
    assert host.status()["bridges"]["xenbr0"]["fast"] - fast > 2 * MEBIBYTES * 16
