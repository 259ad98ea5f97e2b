"""script=vif-locked: a guest sends from its own addresses alone, and keeps the fast paths."""

import json
import re
import shlex
from contextlib import contextmanager

import pytest

import lock_frames as frames
from bridging import Bridge
from lock_frames import FORGED, HONEST
from vifs import Backend, changed, echoing, exchange

NUMBER = 77
VIF = f"mac={frames.MAC},bridge=xenbr0,script=vif-locked,ip={frames.IP}"
FRAMES = HONEST | FORGED
# Each frame ends in a mark and its number. The last is honest, so nothing is still on its way.
MARKED = [
    frame.ljust(60, b"\0") + b"xenio" + bytes([n])
    for n, frame in enumerate([*FRAMES.values(), HONEST["TCP"]])
]
LISTEN = f"""
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.setsockopt(SOL_SOCKET, SO_RCVBUF, 1 << 20)
link.bind(("DEVICE", 3))
print("listening", flush=True)
while (data := link.recv(2000))[-6:] != {MARKED[-1][-6:]!r}:
    if data[-6:-1] == b"xenio":
        print(data[-1])
"""
LOCKS = """
import ctypes
number, count = ctypes.c_uint32(), 0
while not ctypes.CDLL("libbpf.so.1").bpf_prog_get_next_id(number, ctypes.byref(number)):
    count += 1
print(count)
"""


def python(program):
    return f"python3 -IS -c {shlex.quote(program)}"


def arrivals(host, guest, device="eth0"):
    """The names of the frames that reach the outside, when the guest sends every one."""
    send = f"""
import binascii, time
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.bind(("{device}", 0))
for frame in {[frame.hex() for frame in MARKED]}:
    link.send(binascii.a2b_hex(frame))
    time.sleep(0.002)
"""
    outward = host.outside.succeed(f"ip -br route get {host.address}").split()[2]
    with host.outside.start(python(LISTEN.replace("DEVICE", outward))) as listener:
        host.wait_until(lambda: listener.out)
        guest.succeed(python(send))
        numbers = listener.succeed().split()[1:]
    return {list(FRAMES)[int(number)] for number in numbers}


def filtered(host, guest):
    return host.status()["drops"][Backend(host, guest).name]["transmit"]["filter"]


def programs(host):
    return int(host.succeed(python(LOCKS)))


@contextmanager
def locked(host, *lines, name="locked", number=NUMBER, vif=VIF):
    guest = host.guest(name, f'vif=["{vif}"]', *lines, number=number)
    try:
        yield guest
    finally:
        host.run(f"xl destroy {name}")


@pytest.fixture
def no_locks(host):
    """A lock goes with its device."""
    assert programs(host) == 0
    yield
    host.wait_until(lambda: programs(host) == 0)
    assert host.succeed("tc qdisc show ingress; nft list ruleset") == ""


def test_without_the_lock_every_forgery_gets_out(host, guest):
    assert arrivals(host, guest("pv")) == set(FRAMES)
    # The bridge has now learned the locked guests' address on the wrong port.
    host.succeed(f"ip link set {Backend(host, guest('pv')).name} type bridge_slave fdb_flush")


def test_only_honest_frames_pass_and_they_keep_the_fast_paths(host, no_locks):
    bridge, other = Bridge(host, "xenbr0"), "mac=00:16:3e:00:00:4e,script=vif-locked,ip=192.0.2.78"
    with (
        locked(host, 'type="pvh"') as web,
        locked(host, 'type="pvh"', name="other", number=78, vif=f"{other},vifname=db0") as db,
    ):
        vif = Backend(host, web)
        for restart in (
            "true",
            f"nft flush ruleset; nft -f /etc/nftables.conf; tc qdisc add dev {vif.name} ingress; "
            f"tc qdisc del dev {vif.name} ingress",
        ):
            host.succeed(restart)
            before = filtered(host, web)
            assert arrivals(host, web) == set(HONEST)
            assert filtered(host, web) - before == len(FORGED)

            with bridge.counting() as counted:
                for options in ("", "-R"):
                    host.outside.iperf3(web, f"-n 8M {options}").succeed()
                host.outside.succeed(f"ping -f -c 500 {web.address}")
            print(dict(counted))
            assert counted["fast"] > 0.99 * counted.total()
        host.succeed("nft flush ruleset")

        # Between guests, the payload goes from grant to grant, and dom0 never copies it.
        def stats(device):
            lines = host.succeed(f"ethtool -S {device}").splitlines()[1:]
            return {name.strip(): int(n) for name, n in (line.split(":") for line in lines)}

        sender, receiver = stats(vif.name), stats("db0")
        with bridge.counting() as counted:
            web.iperf3(db, "-n 32M").succeed()
        sent = {name: count - sender[name] for name, count in stats(vif.name).items()}
        print(dict(counted), sent)
        assert (
            sent["tx_mapped"] > 100 and not sent["tx_zerocopy_fail"] and not sent["tx_drop_filter"]
        )
        assert stats("db0")["rx_direct"] > receiver["rx_direct"]
        assert counted["fast"] > 0.99 * counted.total()
        with echoing(db):
            exchange(web, db)

        # Linux's own neighbour discovery, and the lock on a vif that has been renamed.
        db.succeed(f"ping -c 1 -w 30 {frames.LINK_LOCAL}%eth0")
        db.succeed(f"ping -c 1 -w 30 {host.outside.address}; ip address add 192.0.2.79/24 dev eth0")
        with db.start(f"ping -I 192.0.2.79 -i 0.05 {host.outside.address}") as forger:
            [cause] = json.loads(host.succeed("xenio why other --json"))["causes"]
            assert cause["id"] == "filter" and "locked to mac=00:16:3e:00:00:4e" in cause["text"]
            assert "bytes from" not in forger.out


def test_a_vif_that_cannot_be_locked_stays_down(host, guest, no_locks):
    web, program = guest("pv"), "/usr/lib/xenio/vif-lock.bpf.o"
    vif = Backend(host, web, 1)

    def attach(options):
        said = host.fail(f"xl network-attach pv script=vif-locked {options}")
        state = host.succeed(f"ip -br link show {vif.name}; ls {vif.files}")
        assert "DOWN" in state and ",UP" not in state and "brport" not in state
        host.succeed(vif.detach_command())
        return said

    assert "its vif line has no ip=" in attach("")
    with changed(host, f"mv {program} /tmp/program", f"mv /tmp/program {program}"):
        assert f"cannot read {program}: No such file" in attach("ip=192.0.2.9")
    said = host.fail("""lab-guest bad 79 'vif=["script=vif-locked,ip=192.0.2.79/24"]'""")
    assert "could mean two things" in said and "bad" not in host.succeed("xl list")


def test_a_tap_cannot_have_a_checksum_written_over_its_address(host, no_locks):
    """As an HVM guest could ask with model=virtio-net."""
    rules = (
        "add table netdev t; add counter netdev t passed; "
        "add chain netdev t in { type filter hook ingress device probe priority 0; }; "
        "add rule netdev t in ether type ip counter name passed drop"
    )
    program = f"""
import fcntl, os, struct
from xenio.lock import allowed, loader
tap = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tap, 0x400454CA, struct.pack("16sH22x", b"probe", 0x5002))  # TUNSETIFF, with a header
loader.attach("probe", allowed.pack({frames.MAC!r}, {frames.IP!r}))
os.system("ip link set probe up; nft '{rules}'")
for start, offset in ((34, 16), (20, 8)):  # TCP's checksum, and then the source address
    os.write(tap, struct.pack("<BB4H", 1, 0, 0, 0, start, offset) + {HONEST["TCP"]!r} + bytes(9000))
    os.system("nft list counter netdev t passed")
"""
    out = host.succeed(f"modprobe tun; python3 -c {shlex.quote(program)}; nft flush ruleset")
    assert re.findall(r"packets (\d+)", out) == ["1", "1"]


@pytest.mark.full
def test_it_covers_an_emulated_nic_and_follows_a_reboot_and_a_migration(host, no_locks):
    host.succeed("modprobe tun")  # the lab's dom0 loads no module on demand for /dev
    keep_nic = 'extra+=" xen_emul_unplug=unnecessary"'
    with locked(host, 'type="hvm"', keep_nic, vif=f"{VIF},model=e1000") as web:
        web.succeed("modprobe e1000; ip link set eth1 up")
        web.succeed("until grep -q 1 /sys/class/net/eth1/carrier; do sleep 0.1; done")

        def assert_locked(*devices):
            assert programs(host) == 2
            for device in devices:
                assert arrivals(host, web, device) == set(HONEST), device

        assert_locked("eth0", "eth1")
        old = web.domid()
        host.succeed("xl migrate -s '' locked 'xl migrate-receive' </dev/null &>/tmp/move.log", 900)
        assert web.domid() != old
        host.wait_until(lambda: programs(host) == 2)
        assert_locked("eth0", "eth1")

        old = web.domid()
        host.succeed("xl reboot locked")
        host.wait_until(lambda: host.run("xl domid locked").out.strip() not in ("", str(old)), 300)
        host.succeed("lab-exec locked true", 300)
        assert_locked("eth0")
