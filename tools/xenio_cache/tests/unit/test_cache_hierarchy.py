"""The full cache model, against cases worked out on paper and a plain reference."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from rigs.native import EVENTS, Hierarchy
from rigs.reference import Reference

READ, WRITE, DMA = False, True, "dma"
# Cores 0 and 1 share an LLC, and so do 2 and 3. The caches have one set, of 1, 2 and 4 lines.
TINY = (4, 2, (1, 1), (1, 2), (1, 4), 0)
NO_L2 = (4, 2, (1, 1), None, (1, 2), 0)
PREFETCHING = (2, 1, (8, 2), None, (256, 8), 4)

# Each step is a core, what it does, a line, and the events that follow.
STORIES = {
    "each level keeps its newest lines": (TINY, [
        (0, READ, 1, "memory"), (0, READ, 1, ""), (0, READ, 2, "memory"), (0, READ, 1, "l2"),
        (0, READ, 3, "memory"), (0, READ, 2, "llc"), (0, READ, 4, "memory"),
        (0, READ, 5, "memory"),  # evicts 1, whose hit in L2 the LLC never saw
        (0, READ, 3, "llc"), (0, READ, 1, "memory"),
    ]),
    "reads share and writes invalidate": (TINY, [
        (0, READ, 1, "memory"), (1, READ, 1, "llc"), (2, READ, 1, "remote"), (0, READ, 1, ""),
        (0, WRITE, 1, ""), (1, READ, 1, "llc"), (0, WRITE, 1, ""), (1, READ, 1, "llc"),
    ]),
    "a remote read writes a dirty line back, once": (TINY, [
        (0, WRITE, 1, "memory"), (2, READ, 1, "remote written_back"), (3, READ, 1, "llc"),
        (0, READ, 1, ""),
    ]),
    "a remote write takes a dirty line with it": (TINY, [
        (0, WRITE, 1, "memory"), (2, WRITE, 1, "remote"), (0, WRITE, 1, "remote"),
    ]),
    "a neighbour's read leaves the line dirty in the LLC": (NO_L2, [
        (0, WRITE, 1, "memory"), (1, READ, 1, "llc"), (1, READ, 2, "memory"),
        (1, READ, 3, "memory written_back"),
    ]),
    "a dirty line sinks through the levels": (NO_L2, [
        (0, WRITE, 1, "memory"), (0, READ, 2, "memory"),  # 1 leaves L1, and is the LLC's newest
        (0, READ, 3, "memory"), (0, READ, 4, "memory written_back"), (0, READ, 5, "memory"),
    ]),
    "a line outlives the LLC's copy in a private cache": (NO_L2, [
        (0, READ, 1, "memory"), (1, READ, 2, "memory"), (1, READ, 3, "memory"), (0, READ, 1, ""),
        (2, READ, 1, "remote"), (1, READ, 1, "llc"),
    ]),
    "DMA removes every copy, dirty or not": (TINY, [
        (0, WRITE, 1, "memory"), (1, READ, 1, "llc"), (None, DMA, 1, ""), (0, READ, 1, "memory"),
    ]),
    "injection goes to one core's L2": (TINY, [
        (0, DMA, 1, ""), (0, READ, 1, "l2"), (0, DMA, 1, ""), (1, READ, 1, "llc"),
        (0, DMA, 1, ""), (2, READ, 1, "remote written_back"),
    ]),
    "injection into a full cache pushes packets out": (NO_L2, [
        (0, DMA, 1, ""), (1, DMA, 2, ""), (0, DMA, 3, "written_back"), (0, READ, 3, "llc"),
        (0, READ, 1, "memory written_back"),
    ]),
    "two misses make a stream": (PREFETCHING, [
        (0, READ, 10, "memory"), (0, READ, 11, "memory" + " prefetched" * 4),
        (0, READ, 12, "llc prefetched"), (0, READ, 16, "llc"), (0, READ, 18, "memory"),
    ]),
    "a stream may go down, and ends with its page": (PREFETCHING, [
        (0, READ, 67, "memory"), (0, READ, 66, "memory prefetched prefetched"),
        (0, READ, 65, "llc"), (0, READ, 64, "llc"), (0, READ, 63, "memory"),
    ]),
    "a prefetch is a read to other cores": (PREFETCHING, [
        (1, WRITE, 63, "memory"), (0, READ, 61, "memory"),
        (0, READ, 62, "memory prefetched written_back"), (1, WRITE, 63, ""),
        (0, READ, 63, "remote written_back"),
    ]),
}  # fmt: skip


def step(model, core, action, line):
    return model.dma(line, core) if action is DMA else model.access(core, line, action)


@pytest.mark.parametrize("name", STORIES)
def test_on_paper(name):
    shape, story = STORIES[name]
    model, reference = Hierarchy(*shape), Reference(*shape)
    expected = [Counter(events.split()) for *_, events in story]
    assert [step(model, *each[:3])[0] for each in story] == expected
    assert [step(reference, *each[:3]) for each in story] == expected


@pytest.mark.parametrize(("pages", "prefetched"), [(16, 4 * 16), (17, 0)])
def test_the_prefetcher_follows_sixteen_streams(pages, prefetched):
    model = Hierarchy(*PREFETCHING)
    events = [model.access(0, 64 * page + n, READ)[0] for n in (0, 1) for page in range(pages)]
    assert sum(each.get("prefetched", 0) for each in events) == prefetched


@pytest.mark.parametrize(
    "shape",
    [
        TINY,
        NO_L2,
        (1, 1, (2, 2), (4, 2), (8, 3), 1),
        (4, 1, (4, 2), None, (16, 8), 4),
        (3, 1, (2, 4), (8, 2), (4, 16), 2),
        (6, 3, (4, 3), (2, 8), (16, 4), 32),
        (8, 4, (64, 8), (1024, 8), (32768, 16), 4),
    ],
    ids=str,
)
def test_three_worlds_match_three_references(shape):
    chance = random.Random(str(shape))
    cores, (sets, ways) = shape[0], shape[4]
    bases = [chance.randrange(1 << 14) * sets for _ in range(3 * ways)]
    model, references = Hierarchy(*shape, worlds=3), [Reference(*shape) for _ in range(3)]
    seen = set()
    for _ in range(1200):
        core, action = chance.randrange(cores), chance.choice([READ, READ, WRITE, DMA])
        start, way = 64 + chance.choice(bases) + chance.randrange(4), chance.choice([1, -1])
        for line in range(start, start + way * chance.choice([1, 1, 2, 6]), way):
            if action is DMA:
                targets = (None, 0, core)
                events = model.dma(line, *targets)
                expected = [r.dma(line, to) for r, to in zip(references, targets, strict=True)]
            else:
                events = model.access(core, line, action)
                expected = [each.access(core, line, action) for each in references]
            assert events == expected
            seen.update(*events)
    possible = {"l2": shape[3], "remote": cores > shape[1], "prefetched": shape[5]}
    assert seen == {name for name in EVENTS if possible.get(name, True)}


def test_cores_that_race_never_lose_a_line():
    """The lines fit in an LLC, so whatever the order, each comes from memory exactly once."""
    model = Hierarchy(4, 2, (2, 2), (2, 4), (2, 16), 0)

    def hammer(core):
        chance = random.Random(core)
        steps = ((chance.randrange(32), chance.random() < 0.5) for _ in range(10_000))
        return sum("memory" in model.access(core, *each)[0] for each in steps)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(hammer, range(4))) == 32
