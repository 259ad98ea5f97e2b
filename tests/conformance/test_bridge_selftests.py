"""Linux's bridge selftests give the same results on our module, in `auto`, as on Debian's.

The scripts come from the source of the kernel under test. docs/testing.md says which are
left out.
"""

import warnings

import pytest

from selftests import SKIPPED, parse_cases, run_selftest

# Swapping the module takes xenbr0 away, so no other test may ask for this host.
# With only two CPUs it also keeps better time.
SPARE_HOST = {"llcs": 1, "memory": 2000}

# What the fast path must carry during a script. ANY is for those whose frames are few, or
# cross ports with features that it may leave to the stock path.
SOME, NONE, ANY = "some", "none", "any"
SCRIPTS = [
    ("forwarding/bridge_vlan_unaware.sh", SOME),
    ("forwarding/bridge_vlan_aware.sh", SOME),
    ("forwarding/bridge_port_isolation.sh", ANY),
    ("forwarding/bridge_sticky_fdb.sh", ANY),
    ("forwarding/bridge_locked_port.sh", ANY),
    ("forwarding/bridge_mdb_port_down.sh", ANY),
    ("forwarding/bridge_mdb_host.sh", ANY),
    ("netfilter/bridge_brouter.sh", SOME),  # before it adds its first rule
    ("netfilter/br_netfilter.sh", NONE),  # filtered from its first frame
]


def assert_same_results(host, script, fast, only=""):
    debians = run_selftest(host, "debian", script, only)
    ours = run_selftest(host, "xenio", script, only)

    assert ours.cases == debians.cases
    assert ours.status == debians.status
    assert ours.status != SKIPPED, "the script was skipped on both modules"
    assert ours.named("OK", "PASS"), "nothing passed on either module"
    if fast == SOME:
        assert ours.fast_frames > 0, "the fast path carried nothing"
    elif fast == NONE:
        assert ours.fast_frames == 0, "the fast path went round a filter"
    if ours.status:
        failed = ours.named("FAIL", "ERROR")
        warnings.warn(f"{script} gives {ours.status} on both modules: {failed}", stacklevel=1)


@pytest.mark.parametrize("host", [SPARE_HOST], ids=["spare"], indirect=True)
def test_pings_across_a_plain_bridge(host):
    script = "forwarding/bridge_vlan_unaware.sh"
    assert_same_results(host, script, SOME, only="ping_ipv4 ping_ipv6")


@pytest.mark.full
@pytest.mark.parametrize("host", [SPARE_HOST], ids=["spare"], indirect=True)
@pytest.mark.parametrize(("script", "fast"), SCRIPTS)
def test_a_whole_script(host, script, fast):
    assert_same_results(host, script, fast)


def test_verdicts_are_read_in_both_styles():
    lines = [
        "TEST: one (a)      [ OK ]",
        "INFO: no verdict",
        "TEST: one (a)      [FAIL]",
        "\tthe reason",
        "PASS: ns1-a8Xk2Q/nsbr-00bbZZ talk",
        "SKIP: no tool",
    ]
    assert parse_cases("\n".join(lines)) == [
        ("one (a)", "OK"),
        ("one (a)", "FAIL"),
        ("ns1/nsbr talk", "PASS"),
        ("no tool", "SKIP"),
    ]
