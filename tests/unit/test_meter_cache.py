"""The plugin's cache model, against cases worked out on paper and a plain reference."""

import ctypes
import random
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from xenio_build import plugin

HIT, MEMORY, REMOTE = range(3)
READ, WRITE = False, True

Access = Callable[[int, int, bool], int]
NewCache = Callable[[int, int, int], Access]


@pytest.fixture(scope="module")
def new_cache(tmp_path_factory: pytest.TempPathFactory) -> NewCache:
    path = tmp_path_factory.mktemp("cache") / "cache.so"
    command = ["gcc", *plugin.FLAGS, "-fvisibility=default", "-o", str(path)]
    subprocess.run([*command, plugin.SOURCE / "cache.c"], check=True)
    library = ctypes.CDLL(str(path))
    library.cache_new.restype = ctypes.c_void_p
    library.cache_access.argtypes = ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint64, ctypes.c_bool

    def new(llcs: int, sets: int, ways: int) -> Access:
        cache = library.cache_new(llcs, sets, ways)
        return lambda llc, line, store: int(library.cache_access(cache, llc, line, store))

    return new


def reference(llcs: int, sets: int, ways: int) -> Access:
    contents: list[list[list[int]]] = [[[] for _ in range(llcs)] for _ in range(sets)]

    def access(llc: int, line: int, store: bool) -> int:
        copies = contents[line % sets]
        holders = [holder for holder in range(llcs) if line in copies[holder]]
        for holder in holders:
            if store or holder == llc:
                copies[holder].remove(line)
        copies[llc] = [line, *copies[llc]][:ways]
        return HIT if llc in holders else REMOTE if holders else MEMORY

    return access


def test_the_least_recently_used_line_goes(new_cache: NewCache) -> None:
    access = new_cache(1, 1, 2)
    results = [access(0, line, READ) for line in (0, 1, 0, 2, 0, 1)]
    assert results == [MEMORY, MEMORY, HIT, MEMORY, HIT, MEMORY]


def test_reads_share_and_writes_invalidate(new_cache: NewCache) -> None:
    access = new_cache(2, 4, 2)
    story = [(0, WRITE, MEMORY), (1, READ, REMOTE), (0, READ, HIT), (1, READ, HIT)]
    story += [(0, WRITE, HIT), (1, WRITE, REMOTE), (0, READ, REMOTE)]
    assert [access(llc, 7, store) for llc, store, _ in story] == [result for *_, result in story]


@pytest.mark.parametrize("shape", [(1, 4, 4), (2, 1, 1), (2, 8, 16), (4, 2, 3), (3, 4096, 16)])
def test_random_traces_match_the_reference(
    new_cache: NewCache, shape: tuple[int, int, int]
) -> None:
    llcs, sets, ways = shape
    chance = random.Random(sum(shape))
    lines = [chance.randrange(1 << 28) * sets + chance.randrange(2) for _ in range(4 * ways)]
    trace = [
        (chance.randrange(llcs), chance.choice(lines), chance.random() < 0.2) for _ in range(20_000)
    ]
    model, expected = new_cache(*shape), reference(*shape)
    results = [model(*step) for step in trace]
    assert results == [expected(*step) for step in trace]
    assert len(set(results)) == (3 if llcs > 1 else 2)


def test_threads_that_race_never_lose_a_line(new_cache: NewCache) -> None:
    """The lines fit, so whatever the order, each comes from memory exactly once."""
    access = new_cache(2, 1, 16)

    def hammer(thread: int) -> int:
        chance = random.Random(thread)
        steps = ((chance.randrange(16), chance.random() < 0.5) for _ in range(20_000))
        return [access(thread % 2, *step) for step in steps].count(MEMORY)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(hammer, range(4))) == 16
