"""Each of the soak's checks objects to its fault, and to nothing else."""

from random import Random

import pytest

from xenio_soak import SoakError, holdings, vcpus
from xenio_soak.ledger import STALL_SECONDS, TRIAL_PROBES, Ledger


class Books(Ledger):
    """With a clock that the test moves."""

    def __init__(self):
        self.now = 0
        super().__init__(lambda: self.now)

    def hear(self, flow, verified, end=0, fault=""):
        self.write(f"{flow.port} {verified} {end} {fault}\n".encode())

    def objects(self, cause):
        with pytest.raises(SoakError, match=cause):
            self.check()


@pytest.fixture
def books():
    return Books()


def test_reports_may_be_split_repeated_and_reordered(books):
    random, flows = Random(0), [books.open("tcp", "a", "b") for _ in range(3)]
    lines = [f"{flow.port} {count} 0 \n" for flow in flows for count in range(100)] * 2
    data = "".join(random.sample(lines, len(lines))).encode()
    while data:
        books.write(data[: (size := random.randint(1, 40))])
        data = data[size:]
    books.check()
    assert books.verified() == {"tcp from a to b": 3 * 99}


def test_a_flow_that_reports_but_does_not_move_has_stalled(books):
    moving, stuck = books.open("udp", "a", "b"), books.open("tcp", "b", "a")
    for second in range(1, STALL_SECONDS + 2):
        books.hear(moving, second)
        books.hear(stuck, 1)
        books.check()
        books.now = second
    books.objects("of tcp from b to a$")


def test_an_outage_excuses_its_own_flows_for_twice_its_length(books):
    _, bystander = books.open("tcp", "a", "b"), books.open("tcp", "b", "c")
    with books.outage(books.flows("a")):
        books.now = 200
        books.objects("of tcp from b to c$")
        bystander.retired = True
        books.check()
    books.now = 400 + STALL_SECONDS
    books.check()
    books.now += 1
    books.objects("a stall.* of tcp from a to b$")


def test_a_retired_flow_may_break_but_not_be_corrupt(books):
    flow = books.open("tcp", "a", "b")
    flow.retired = True
    books.hear(flow, 5, fault="the connection broke")
    books.check()
    books.hear(flow, 5, fault="a corrupt byte")
    books.objects("tcp from a to b, after 5 good bytes: a corrupt byte")


def test_a_live_flow_may_not_break(books):
    books.hear(books.open("tcp", "a", "b"), 5, fault="the connection broke")
    books.objects("the connection broke")


@pytest.mark.parametrize("line", [b"", b"7100 1", b"9999 1 0 ", b"7100 1 0 \xff", b"7100 x 0 "])
def test_a_damaged_report_is_a_fault_too(books, line):
    books.open("tcp", "a", "b")
    books.write(line + b"\n")
    books.objects("itself corrupt")


def test_only_the_trial_probes_may_arrive(books):
    probe = books.open("probe", "a", "b")
    books.hear(probe, 900, TRIAL_PROBES)
    books.now = 10 * STALL_SECONDS
    books.check()
    books.hear(probe, 950, TRIAL_PROBES + 1)
    books.objects("from a to b passed a drop rule")


def sample(running, runnable):
    return [{"domid": 3, "vcpu": 1, "running_ns": running, "runnable_ns": runnable * 10**9}]


def test_a_vcpu_is_stranded_only_if_it_queues_and_never_runs():
    queues = vcpus.Queues()
    for second in range(0, 100, 5):
        queues.check(sample(second, second))
    for _asleep in range(100):
        queues.check(sample(100, 100))
    queues.check(sample(100, 100 + vcpus.STRANDED_SECONDS))
    with pytest.raises(SoakError, match="a stranded vCPU: d3v1 has queued 21 s"):
        queues.check(sample(100, 101 + vcpus.STRANDED_SECONDS))


def held(free_kib=8000, dom0_pages=1000, maptrack=1, objects=50, pool=(70_000, 20), more=""):
    dump = f"""
(XEN)     nr_pages={dom0_pages} xenheap_pages=2 shared_pages=0 paged_pages=0
(XEN) grant-table for remote d0 (v1)
(XEN)   1 frames (64 max), {maptrack} maptrack frames (1024 max)
{more}
(XEN)     Xen heap: 0kB free
(XEN)     DMA heap: 4000kB free
(XEN)     Dom heap: {free_kib}kB free
(XEN)     xmalloc: {pool[0]} bytes used, in {pool[1]} pages"""
    return holdings.parse(dump, f"slabinfo - version: 2.1\n# name\nkmalloc-64 {objects} 9000 64\n")


def test_pages_that_dom0_accounts_for_are_no_leak():
    after = held(free_kib=8000 - 4 * 600, dom0_pages=1500, maptrack=101, objects=60)
    assert not holdings.leaks(held(), after)


def test_the_same_objects_spread_over_more_pages_are_no_leak():
    assert not holdings.leaks(held(), held(free_kib=8000 - 4 * 100, pool=(70_000, 120)))


@pytest.mark.parametrize(
    ("after", "found"),
    [
        ({"free_kib": 7000}, "Xen's heap has lost 250 pages"),
        ({"pool": (90_000, 20)}, "Xen's small objects take 20000 more bytes"),
        ({"objects": 1050}, "dom0's kmalloc-64 has 1000 more objects"),
        ({"more": "(XEN) grant-table for remote d4 (v1)"}, "domain 4 lingers"),
        (
            {"more": "(XEN) [0x00a]      0 0x01f2c3 0x00000002          0 0x01f2c3 0x19"},
            "1 more grants are mapped",
        ),
    ],
)
def test_each_kind_of_leak_is_named(after, found):
    assert holdings.leaks(held(), held(**after)) == [found]


def test_a_dump_that_is_cut_short_is_not_taken_for_a_clean_one():
    with pytest.raises(SoakError, match="Xen's dump has nothing like"):
        holdings.parse("(XEN)     Dom heap: 8kB free", "")
