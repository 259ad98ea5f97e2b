"""vif-locked's rules, compiled as they are, and how it reads ip=."""

import ctypes
import subprocess
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lock_frames as frames
from lock_frames import FORGED, HONEST
from xenio import XenioError
from xenio.lock import allowed
from xenio.lock.__main__ import main
from xenio_build import bpf, toolchain
from xenio_build.config import BUILD
from xenio_build.steps import building

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
COPIED = NO_CHECKSUM = 128
LOCK = allowed.pack(frames.MAC, frames.IP)
any_frame = st.sampled_from([*HONEST.values(), *FORGED.values()])


@pytest.fixture(scope="module")
def passes():
    library, source = BUILD / "cache/lock_rules.so", Path(__file__).with_name("lock_rules.c")
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-fno-strict-aliasing", "-shared", "-fPIC"]
    flags.append("-Wl,-Bsymbolic")  # glibc has an advance() too
    with building():
        toolchain.prepare()
        library.parent.mkdir(exist_ok=True)
        command = toolchain.command("gcc", *flags, "-I", bpf.LOCK, "-o", library, source)
        subprocess.run(command, check=True)
    rules = ctypes.CDLL(library)
    rules.passes.restype = ctypes.c_bool
    assert ctypes.c_ulong.in_dll(rules, "allowed_bytes").value == len(LOCK)

    def check(frame, copied=COPIED, checksum=NO_CHECKSUM, gso=False, lock=LOCK):
        return rules.passes(lock, frame, min(copied, len(frame)), len(frame), checksum, gso)

    return check


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_frame_passes(passes, name):
    assert passes(HONEST[name]) and passes(HONEST[name] + bytes(9))


@pytest.mark.parametrize("name", FORGED)
def test_a_forged_frame_is_dropped(passes, name):
    assert not passes(FORGED[name]) and not passes(FORGED[name], copied=10000)


@seeded
@given(any_frame, st.integers(0, 200), st.binary(min_size=1400, max_size=1400))
def test_bytes_that_are_only_mapped_decide_nothing(passes, frame, copied, noise):
    rewritten = (frame[:copied] + noise)[: len(frame)]
    assert passes(frame, copied) == passes(rewritten, copied)


@seeded
@given(any_frame, st.integers(0, COPIED - 1), st.binary(min_size=2, max_size=2))
def test_no_checksum_can_turn_a_frame_that_passed_into_one_that_would_not(passes, frame, at, value):
    if passes(frame, checksum=at) and at + 2 <= len(frame):
        assert passes(frame[:at] + value + frame[at + 2 :])


@pytest.mark.parametrize(
    ("name", "at"), [("TCP", 50), ("DHCP discovery", 40), ("DHCPv6 solicitation", 60)]
)
def test_a_checksum_in_its_own_place_is_allowed(passes, name, at):
    assert passes(HONEST[name], checksum=at) and not passes(HONEST[name], checksum=26)


def test_only_plain_data_may_be_segmented(passes):
    assert passes(HONEST["TCP"], gso=True)
    for name in ("DHCP renewal", "last fragment", "later IPv6 fragment"):
        assert not passes(HONEST[name], gso=True), name


@seeded
@given(
    st.lists(st.tuples(st.integers(1, 255), st.integers(26, 32)), min_size=1), st.integers(0, 255)
)
def test_a_source_passes_if_and_only_if_a_network_holds_it(passes, prefixes, last):
    networks = [IPv4Network((f"10.0.0.{n}", length), strict=False) for n, length in prefixes]
    lock, source = allowed.pack(frames.MAC, " ".join(map(str, networks))), f"10.0.0.{last}"
    own = any(IPv4Address(source) in network for network in networks)
    assert passes(frames.ipv4(frames.TCP, bytes(20), source), lock=lock) == own


@pytest.mark.parametrize(
    "ip",
    [
        " 2001:DB8:7:0::/64\t192.0.2.77/32  198.51.100.8/255.255.255.248\r",
        f"{frames.IP} {frames.IP6} {frames.IP4} {frames.LINK_LOCAL}",
    ],
)
def test_spelling_order_and_repeats_do_not_matter(ip):
    assert allowed.pack(frames.MAC.upper(), ip) == LOCK


@pytest.mark.parametrize(
    ("ip", "cause"),
    [
        ("", "has no ip="),
        (" ", "has no ip="),
        ("192.0.2.7/24", "write 192.0.2.7 for that address alone, or 192.0.2.0/24"),
        ("192.0.2.7;192.0.2.8", "put spaces between"),
        ("192.0.2.256", "'192.0.2.256' in ip= is not an address"),
        ("dhcp", "'dhcp' in ip= is not an address"),
        ("0.0.0.0/0", "no address that a guest can have"),
        ("ff02::1", "no address that a guest can have"),
        (" ".join(f"10.0.{n // 2}.{n % 2 * 9}" for n in range(257)), "257 IPv4 addresses"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_ip_is_one_line_that_names_the_cause(capsys, ip, cause):
    assert main("lo", frames.MAC, ip) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_multicast_mac_is_refused():
    with pytest.raises(XenioError, match="multicast"):
        allowed.pack("01:16:3e:00:00:01", frames.IP)
