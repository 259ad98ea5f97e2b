"""A symbol file is used only for the kernel that it describes, wherever that now is."""

import random

import pytest

from xenoprof import XenoprofError
from xenoprof.record.matching import KERNEL_ALIGN, match
from xenoprof.symbolfile import SymbolFile
from xenoprof.symbols import Symbol, SymbolTable

TEXT, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0400000
BUILD_ID = bytes(range(20))
SEEDS = pytest.mark.parametrize("seed", range(5))


def build(seed, count=800, grown=None):
    """Code, and where each function starts. In a later build, one function has grown."""
    chance, code, starts = random.Random(seed), b"", []
    for number in range(count):
        starts.append(len(code))
        code += b"\x0f\x1f\x44\x00\x00" + chance.randbytes(chance.randrange(20, 400))
        code += b"\x48" * 48 * (number == grown) + b"\xc3"
        code += b"\xcc" * (-len(code) % 16)
    return code, starts


def listing(seed, text=TEXT):
    (code, starts), end = build(seed), text + len(build(seed)[0])
    lines = [f"{text:016x} T _stext", f"{text + len(code):016x} T _etext"]
    lines += [f"{end:016x} R __start_notes", f"{end + 36:016x} R __stop_notes"]
    lines += [f"{text + start:016x} t f{number}" for number, start in enumerate(starts)]
    lines += [f"{MODULE + start:016x} t m{start}\t[net]" for start in build(seed + 1, 40)[1]]
    return "\n".join(lines) + "\n"


def running(seed, text=TEXT, module=MODULE, grown=None):
    regions = {text: build(seed, grown=grown)[0] + bytes(16) + BUILD_ID}
    regions[module] = build(seed + 1, 40)[0]

    def read(address, length):
        for start, code in regions.items():
            if start <= address <= start + len(code) - length:
                return code[address - start :][:length]
        return None

    return read


def check(read, text, build_id=None):
    return match(read, SymbolFile(text, "FILE", build_id), "FILE", "web")


@SEEDS
def test_the_right_file_is_kept_whole(seed):
    assert check(running(seed), listing(seed)) == (listing(seed), [])


@SEEDS
def test_it_follows_a_kernel_that_kaslr_has_moved(seed):
    here, then = (TEXT + random.Random(seed + n).randrange(400) * KERNEL_ALIGN for n in (0, 9))
    table = SymbolTable(check(running(seed, here), listing(seed, then)).listing, "")
    assert table.find(here + build(seed)[1][5] + 3) == Symbol("f5")
    assert table.find(MODULE) == Symbol("m0", "net")


@SEEDS
@pytest.mark.parametrize("grown", [0, 400, 730])
def test_another_build_is_refused_though_it_begins_alike(seed, grown):
    with pytest.raises(XenoprofError, match="FILE is not of the kernel that web runs"):
        check(running(seed, grown=grown), listing(seed))


@SEEDS
def test_a_module_that_is_now_elsewhere_loses_its_names(seed):
    found = check(running(seed, module=MODULE - 0x1000), listing(seed))
    assert found.dropped == ["net"]
    assert "[net]" not in found.listing and " f5\n" in found.listing


def test_a_build_id_decides_where_there_is_one():
    assert check(running(0), listing(0), BUILD_ID).listing == listing(0)
    with pytest.raises(XenoprofError, match="build IDs differ"):
        check(running(0), listing(0), BUILD_ID[::-1])


def test_with_no_kernel_in_view_there_is_no_verdict():
    assert check(lambda address, length: None, listing(0)) is None
