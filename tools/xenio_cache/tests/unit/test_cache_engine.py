"""The data-movement engine, on rings and core maps that the tests write."""

import random
import struct

import pytest

from pages import blocks
from rigs.native import Engine
from xenio_build import plugin
from xenio_cache.events import Access

MAP, MAP_BYTES, INDEX, ROWS = 0x10000, 0x1000, 0x40, 0x400
MAGIC, VALID, RUNNING = 0x50414D58, 1, 2
BUFFER, RING_SIZE = 0x20000, 8
NEXT, INDIRECT = 1, 4
WEB_MAC, WEB = 0x00163E00000A, 5


class Queue:
    """Plays both the driver and the NIC."""

    def __init__(self, engine, base=0x1000, used=0):
        self.ram, self.table, self.ring, self.used = engine.ram, base, base + 0x800, used
        self.publish()
        engine.tell("ring", self.table, self.ring, RING_SIZE, 12, True)

    def describe(self, at, address, size, flags=0, following=0):
        struct.pack_into("<QIHH", self.ram, self.table + 16 * at, address, size, flags, following)

    def use(self, head, size):
        struct.pack_into("<II", self.ram, self.ring + 4 + 8 * (self.used % RING_SIZE), head, size)
        self.used += 1

    def publish(self):
        struct.pack_into("<H", self.ram, self.ring + 2, self.used % 65536)

    def begin_frame(self, mac=WEB_MAC, entries=1):
        self.ram[BUFFER : BUFFER + 18] = struct.pack("<10xH", entries) + mac.to_bytes(6)

    def receive(self, mac=WEB_MAC, size=100):
        self.begin_frame(mac)
        self.describe(0, BUFFER, 2048)
        self.use(0, size)
        self.publish()


def write_header(engine, magic=MAGIC, version=1, rows=16):
    struct.pack_into("<7I", engine.ram, MAP, magic, version, INDEX, 100, ROWS, 64, rows)


def write_row(engine, cpu, flags=VALID | RUNNING, vcpu=0, domid=WEB):
    struct.pack_into("<H", engine.ram, MAP + INDEX + 2 * WEB, 3)
    struct.pack_into("<HBBHH", engine.ram, MAP + ROWS + 64 * (3 + vcpu), cpu, 0, flags, vcpu, domid)


@pytest.fixture
def engine():
    engine = Engine()
    write_header(engine)
    engine.tell("map", MAP, MAP_BYTES)
    engine.tell("mac", WEB_MAC, WEB)
    return engine


def outcome(engine):
    """Each policy's cores, the NIC's lines, and the entries that made no sense."""
    reply = engine.tell("packets")
    names = [words[1] for words in reply if words[0] == "policy"]
    packets = [words[2:] for words in reply if words[0] == "packet"]
    (nic,) = (words[1:] for words in reply if words[0] == "nic")
    cores = {name: [int(each[n], 16) for each in packets] for n, name in enumerate(names)}
    return cores, int(nic[0], 16), int(nic[1], 16)


def test_each_policy_chooses_its_own_core(engine):
    queue = Queue(engine)
    write_row(engine, cpu=3)
    engine.access(1, queue.ring)
    queue.receive()
    cores, _, _ = outcome(engine)
    assert (cores["none"], cores["conventional"], cores["aware"]) == ([-1], [1], [3])


def test_the_manuals_policy_needs_only_its_file(tmp_path):
    (tmp_path / "first.c").write_text(blocks("dca.md", "c")[-1])
    engine = Engine(tmp_path / "first.c", f"-I{plugin.FULL_MODEL / 'policies'}")
    queue = Queue(engine)
    engine.access(1, queue.ring)
    queue.receive()
    assert outcome(engine)[0] == {"none": [-1], "conventional": [1], "aware": [1], "first": [0]}


def test_each_queue_has_its_own_interrupt_core(engine):
    queues = Queue(engine), Queue(engine, 0x2000)
    engine.access(2, queues[0].ring)
    engine.access(3, queues[1].ring)
    for queue in (*queues, queues[0]):
        queue.receive()
        engine.access(0, 0)
    assert outcome(engine)[0]["conventional"] == [2, 3, 2]


@pytest.mark.parametrize(
    ("rows", "mac", "core"),
    [
        pytest.param([(2, VALID)], WEB_MAC, 2, id="asleep"),
        pytest.param([(2, VALID), (3, VALID | RUNNING, 1)], WEB_MAC, 3, id="second-vcpu-runs"),
        pytest.param([(2, VALID), (3, VALID | RUNNING, 1, 6)], WEB_MAC, 2, id="next-domain-runs"),
        pytest.param([(2, 0)], WEB_MAC, 1, id="row-not-valid"),
        pytest.param([(2, VALID, 0, 0x7FF4)], WEB_MAC, 1, id="dying"),
        pytest.param([(2, VALID)], WEB_MAC + 1, 1, id="unknown-mac"),
        pytest.param([(99, VALID)], WEB_MAC, -1, id="no-such-core"),
    ],
)
def test_aware_believes_only_the_domains_own_rows(engine, rows, mac, core):
    queue = Queue(engine)
    engine.access(1, queue.ring)
    for row in rows:
        write_row(engine, *row)
    queue.receive(mac)
    assert outcome(engine)[0]["aware"] == [core]


def test_a_frozen_map_stays_until_the_thaw(engine):
    queue = Queue(engine)
    for cpu, command in ((1, "freeze"), (2, "thaw"), (3, "thaw")):
        write_row(engine, cpu)
        queue.receive()
        engine.access(0, 0)
        engine.tell(command)
    assert outcome(engine)[0]["aware"] == [1, 1, 3]


def test_every_mac_of_a_full_table_finds_its_domain(engine):
    macs = random.Random(1).sample(range(1 << 48), 4095)
    queue = Queue(engine)
    for domid, mac in enumerate(macs):
        engine.tell("mac", mac, domid)
        queue.receive(mac)
        engine.access(0, 0)
    domids = [int(words[1], 16) for words in engine.tell("packets") if words[0] == "packet"]
    assert domids == list(range(4095))
    with pytest.raises(ValueError, match="4096 MACs is full"):
        engine.tell("mac", 1, 1)


def test_a_line_is_the_nics_until_a_cpu_writes_it(engine):
    Queue(engine).receive(size=65)
    assert engine.access(0, BUFFER + 128) == Access.OTHER_READ
    assert engine.access(0, BUFFER + 64) == Access.NIC_READ
    assert engine.access(0, BUFFER + 64) is None
    assert engine.access(0, BUFFER + 64, store=True) == Access.WRITE
    assert engine.access(1, BUFFER + 64) == Access.OTHER_READ


def test_a_frame_in_pieces_across_the_end_of_the_index(engine):
    """Two merged entries: a chain of 128 and 10 bytes, and an indirect buffer across two lines."""
    queue = Queue(engine, used=65535)
    write_row(engine, cpu=3)
    queue.begin_frame(entries=2)
    queue.describe(0, BUFFER, 128, NEXT, 5)
    queue.describe(5, BUFFER + 0x1000, 2048)
    queue.describe(1, queue.table + 16 * 20, 16, INDIRECT)
    queue.describe(20, BUFFER + 0x2000 + 60, 2048)
    queue.use(0, 138)
    queue.use(1, 8)
    queue.publish()
    cores, lines, unreadable = outcome(engine)
    assert (cores["aware"], lines, unreadable) == ([3], 2 + 1 + 2, 0)


@pytest.mark.parametrize(
    ("descriptor", "head", "size", "entries"),
    [
        pytest.param((BUFFER, 2048), RING_SIZE, 100, 1, id="head-beyond-the-table"),
        pytest.param((1 << 40, 2048), 1, 100, 1, id="buffer-not-in-ram"),
        pytest.param((BUFFER, 50), 1, 100, 1, id="more-than-the-buffer"),
        pytest.param((BUFFER, 2048), 1, 15, 1, id="no-room-for-a-mac"),
        pytest.param((BUFFER, 1, NEXT, 1), 1, 1000, 1, id="a-loop"),
        pytest.param((BUFFER, 2048), 1, 100, 0, id="no-entries"),
        pytest.param((BUFFER, 2048), 1, 100, 2, id="entries-to-come"),
    ],
)
def test_a_bad_entry_is_counted_and_skipped(engine, descriptor, head, size, entries):
    queue = Queue(engine)
    queue.begin_frame(entries=entries)
    queue.describe(1, *descriptor)
    queue.use(head, size)
    queue.publish()
    engine.access(0, 0)
    queue.receive(size=100)
    cores, lines, unreadable = outcome(engine)
    assert (len(cores["none"]), lines, unreadable) == (1, 2, 1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("ring", 0x1000, 0x2000, 6, 12, 1), "a power of two"),
        (("ring", 0x1000, 0x2000, 8, 10, 1), "no header of that size"),
        (("ring", 0x1000, (1 << 20) - 8, 8, 12, 1), "not in RAM"),
        (("mac", WEB_MAC, WEB + 1), "another domain has that MAC"),
        (("map", 1 << 20, MAP_BYTES), "not in RAM"),
        (("ram", 1 << 30, 4096, 0), "not whole pages of QEMU's memory"),
        (("map", MAP), "unknown command"),
    ],
)
def test_a_bad_command_is_named(engine, command, message):
    with pytest.raises(ValueError, match=message):
        engine.tell(*command)


@pytest.mark.parametrize(
    ("header", "message"),
    [({"magic": 0}, "no core map"), ({"version": 2}, "version"), ({"rows": 49}, "do not fit")],
)
def test_a_bad_map_is_refused(engine, header, message):
    write_header(engine, **header)
    with pytest.raises(ValueError, match=message):
        engine.tell("map", MAP, MAP_BYTES)
