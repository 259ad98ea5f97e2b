"""Bridges for tests, and ways to see what they do with a frame.

A Network is a bridge of its own in dom0, between network namespaces that send nothing unasked.
Its counters are therefore exact.
"""

import fnmatch
import shlex
import struct
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import IPv4Address

BROADCAST = "ff:ff:ff:ff:ff:ff"
MULTICAST = "01:00:5e:00:00:63"
UNKNOWN = "02:00:00:00:00:99"

# Run in dom0 after PLACES, SENDER and FRAMES are set. A frame ends with a mark and its number.
# For each copy that arrives it prints that number, the place, and the VLAN tag if there is one.
EXCHANGE = """
from _socket import *
from _struct import unpack
from ctypes import CDLL
from select import select

links = {}
for name, (namespace, device) in PLACES.items():
    with open(namespace) as file:
        assert CDLL(None).setns(file.fileno(), 0) == 0
    link = socket(AF_PACKET, SOCK_RAW)
    link.setsockopt(263, 8, 1)  # SOL_PACKET, PACKET_AUXDATA
    link.bind((device, 3))  # ETH_P_ALL
    links[link] = name
    if name == SENDER:
        sender = link
for frame in FRAMES:
    sender.send(frame)
while ready := select(list(links), [], [], 0.3)[0]:
    for link in ready:
        data, ((_, _, extra),), _, address = link.recvmsg(2000, 100)
        # An ICMP error quotes the mark, but is longer.
        if address[2] != PACKET_OUTGOING and len(data) < 80 and data[-6:-1] == b"xenio":
            status, tci, tpid = unpack("I12xHH", extra)
            print(data[-1], links[link] + (f":{tpid:04x}{tci:04x}" if status & 16 else ""))
"""


@dataclass(frozen=True)
class Frame:
    """A UDP packet that is sound enough for br_netfilter. `tag` is in hex, such as 8100000a."""

    destination: str
    tag: str = ""
    protocol: str = "0800"
    address: str = "198.51.100.99"
    port: int = 9

    def pack(self, sender, number):
        payload = bytes(12) + b"xenio" + bytes([number])
        udp = struct.pack("!4H", 1024 + number, self.port, 8 + len(payload), 0) + payload
        addresses = IPv4Address(sender.address).packed + IPv4Address(self.address).packed
        start = struct.pack("!BxH4xBB", 0x45, 20 + len(udp), 64, 17)
        checksum = -sum(struct.unpack("!9H", start + addresses)) % 0xFFFF
        header = (self.destination + sender.mac).replace(":", "") + self.tag + self.protocol
        return bytes.fromhex(header) + start + checksum.to_bytes(2) + addresses + udp


def read(host, pattern):
    """One-word files by name. It starts no program, since each is slow under emulation."""
    script = f'for file in {pattern}; do read word < "$file"; echo "${{file##*/}} $word"; done'
    return dict(map(str.split, host.succeed(script).splitlines()))


def batch(lines, options="", program="ip"):
    return f"{program} {options} -batch - <<< {shlex.quote(chr(10).join(lines))}"


class Bridge:
    def __init__(self, host, name):
        self.host = host
        self.name = name
        self.files = f"/sys/class/net/{name}/xenio"

    def mode(self):
        return read(self.host, f"{self.files}/mode")["mode"]

    def set_mode(self, mode):
        self.host.succeed(f"echo {mode} > {self.files}/mode")

    def counters(self, *others):
        """Those that each frame adds to exactly one of, and any `others`."""
        files = read(self.host, f"{self.files}/{{{','.join(['fast', 'slow_*', *others])}}}")
        return Counter({name: int(count) for name, count in files.items()})

    @contextmanager
    def counting(self, *others):
        """At the end, holds the counters that rose meanwhile."""
        before, risen = self.counters(*others), Counter()
        yield risen
        risen.update(self.counters(*others) - before)

    def wait_for(self, counter, frames=10):
        """`counter` may be a pattern, such as slow_*."""

        def count():
            return sum(map(int, read(self.host, f"{self.files}/{counter}").values()))

        goal = count() + frames
        self.host.wait_until(lambda: count() >= goal)

    def assert_cut_off(self, port, why, counter="slow_*"):
        """A stream is still coming in, and none of it goes fast or leaves by `port`."""
        self.wait_for(counter, frames=1)
        delivered = self.sent_to(port)
        with self.counting() as frames:
            self.wait_for(counter)
        assert self.sent_to(port) == delivered, why
        assert fnmatch.filter(frames, counter) == list(frames), why

    def sent_to(self, port):
        return int(read(self.host, f"/sys/class/net/{port}/statistics/tx_packets")["tx_packets"])

    def port_of(self, station):
        rows = map(str.split, self.host.succeed(f"bridge fdb show br {self.name}").splitlines())
        return next((row[2] for row in rows if row[0] == station.mac), None)


class Station:
    """A network namespace. `port` is the bridge's end of its veth pair."""

    def __init__(self, host, name, number):
        self.host = host
        self.name = self.port = name
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.address = f"198.51.100.{number}"
        self.address6 = f"2001:db8::{number}"

    def command(self, command):
        return f"nsenter --net=/run/netns/{self.name} {command}"

    def succeed(self, command):
        return self.host.succeed(self.command(command))

    def ping(self, address, count=5, options=""):
        """How many pings were answered."""
        command = self.command(f"ping -nq -i 0.01 -W 0.5 -c {count} {options} {address}")
        return int(self.host.run(command).out.split(" received")[0].split()[-1])

    def stream_to(self, other):
        return self.host.start(self.command(f"ping -nq -i 0.01 {other.address}"))

    def send(self, sources, destination, protocol="0800"):
        """Send a raw frame from each MAC address in `sources`, a Python expression."""
        program = f"""
from _socket import *
link = socket(AF_PACKET, SOCK_RAW)
link.bind(("eth0", 0))
for source in {sources}:
    link.send(bytes.fromhex(("{destination}" + source).replace(":", "") + "{protocol}") + bytes(46))
"""
        self.succeed(f"python3 -IS -c {shlex.quote(program)}")


class Network(Bridge):
    """Alice, Bob and Carol on one bridge, which has heard from Alice and Bob.

    As a sender or a receiver of frames, the bridge itself is called dom0.
    """

    mac = "02:00:00:00:00:fe"
    address = "198.51.100.254"

    def __init__(self, host):
        super().__init__(host, "br-test")
        names = ("alice", "bob", "carol")
        self.stations = [Station(host, name, number) for number, name in enumerate(names, 1)]
        self.alice, self.bob, self.carol = self.stations

    def __enter__(self):
        try:
            self.create()
        except BaseException:
            self.destroy()
            raise
        return self

    def __exit__(self, *_):
        self.destroy()

    def create(self):
        everyone = [*self.stations, self]
        lines = [
            f"link add {self.name} address {self.mac} type bridge mcast_snooping 0",
            # Even with STP off, this timer would open a port that a test has closed.
            f"link set {self.name} type bridge forward_delay 0",
            f"link set {self.name} addrgenmode none",
            f"link set {self.name} up",
            f"address add {self.address}/24 dev {self.name}",
        ]
        for each in self.stations:
            lines += [
                f"netns add {each.name}",
                f"link add {each.port} type veth peer eth0 address {each.mac} netns {each.name}",
                f"link set {each.port} addrgenmode none",
                f"link set {each.port} master {self.name} up",
            ]
        commands = [batch(lines)]
        for each in self.stations:
            lines = ["link set eth0 addrgenmode none", "link set eth0 up"]
            lines += [f"address add {each.address}/24 dev eth0"]
            lines += [f"neigh add {to.address} lladdr {to.mac} dev eth0" for to in everyone]
            commands.append(each.command(batch(lines)))
        lines = [f"neigh add {to.address} lladdr {to.mac} dev {self.name}" for to in self.stations]
        self.host.succeed("; ".join([*commands, batch(lines)]))
        self.host.wait_until(lambda: self.alice.ping(self.bob.address, count=1))

    def destroy(self):
        """Whatever a test has left of it."""
        lines = [f"link del {self.name}"]
        lines += [f"{kind} del {each.name}" for each in self.stations for kind in ("link", "netns")]
        self.host.run(batch(lines, "-force"))

    def exchange(self, sender, frames):
        """Who gets each frame, in order of name: "bob bob carol:8100000a dom0", say."""
        places = {"dom0": ("/proc/self/ns/net", self.name)}
        places |= {each.name: (f"/run/netns/{each.name}", "eth0") for each in self.stations}
        name = "dom0" if sender is self else sender.name
        packed = [frame.pack(sender, number) for number, frame in enumerate(frames)]
        program = f"PLACES, SENDER, FRAMES = {(places, name, packed)!r}{EXCHANGE}"
        copies = [[] for _ in frames]
        for line in self.host.succeed(f"python3 -IS -c {shlex.quote(program)}").splitlines():
            number, place = line.split()
            copies[int(number)].append(place)
        return {frame: " ".join(sorted(got)) for frame, got in zip(frames, copies, strict=True)}

    def assert_delivers(self, sender, expected, why=""):
        """`expected` is what exchange() should return."""
        got = self.exchange(sender, expected)
        wrong = [f"{each}: {got[each]!r}, not {expected[each]!r}" for each in got
                 if got[each] != expected[each]]  # fmt: skip
        assert not wrong, "\n".join([why, *wrong])


def nft_chain(hook, rules, family="bridge", kind="filter"):
    chain = f"chain {hook} {{ type {kind} hook {hook} priority 0; {rules}; }}"
    return f"table {family} test {{ {chain}; }}"


def nft_drop(hook):
    """The commands that add the rule and remove it."""
    return f"nft '{nft_chain(hook, 'drop')}'", "nft delete table bridge test"


def set_rules(host, *chains):
    """Replace all that nft has."""
    host.succeed(f"nft '{'; '.join(['flush ruleset', *chains])}'")


@contextmanager
def br_netfilter(host):
    """As Docker loads it. nft's and iptables' rules go with it."""
    host.succeed("modprobe br_netfilter")
    try:
        yield
    finally:
        host.succeed("nft flush ruleset; rmmod br_netfilter")
