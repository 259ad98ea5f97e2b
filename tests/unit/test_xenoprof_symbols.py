"""Symbol tables, and the files that a user gives for a guest."""

import gzip
import random
import subprocess

import pytest

from xenoprof import XenoprofError, symbolfile
from xenoprof.symbols import Symbol, SymbolTable

KALLSYMS = """\
0000000000001000 A cpu_debug_store
ffffffff81000000 T _stext
ffffffff81000000 T startup_64
ffffffff81000040 t spin
ffffffff81000080 D table
ffffffff81002000 T _etext
ffffffff83000000 t early
ffffffffc0000000 t xennet_poll\t[xen_netfront]
"""
PROGRAM = """
    .globl _stext, _etext, start
_stext:
start: .fill 64, 1, 0x90
spin: jmp spin
_etext:
    .data
table: .quad 0
"""


@pytest.fixture
def load(tmp_path):
    def loader(data):
        (tmp_path / "symbols").write_bytes(data)
        return symbolfile.load(tmp_path / "symbols")

    return loader


@pytest.fixture(scope="module")
def elves(tmp_path_factory):
    directory = tmp_path_factory.mktemp("elf")
    (directory / "k.s").write_text(PROGRAM)
    for command in (
        "as k.s -o object",
        "as --32 k.s -o narrow",
        "ld -e start -Ttext=0xffffffff81000000 --build-id=0x0123456789 object -o vmlinux",
        "strip vmlinux -o stripped",
    ):
        subprocess.run(command.split(), cwd=directory, check=True)
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_xens_own_listing_agrees_with_nm():
    nm = SymbolTable("1000 T _stext\n1000 t alias\n1000 T start\n1100 t last\n1200 T _etext", "nm")
    own = SymbolTable("1000 T start\n1000 t a.c#alias\n1100 t x/b.c#last\n9000 T _sinittext", "xen")
    for address, name in (0x1000, "alias"), (0x11FF, "last"):
        assert own.find(address) == nm.find(address) == Symbol(name)
    assert [own.find(address) for address in (0xFFF, 0x2000, 0x7FFFE000)] == [None] * 3


def test_functions_are_the_kernels_own(load):
    table = load(KALLSYMS.encode()).table
    assert table.functions() == [0xFFFFFFFF81000000, 0xFFFFFFFF81000040]
    with pytest.raises(XenoprofError, match="symbols has no symbol absent"):
        table.address("absent")


@pytest.mark.parametrize("offset", [0, 0x1A00000, -0x200000])
def test_only_the_kernel_moves(load, offset):
    moved = SymbolTable(load(KALLSYMS.encode()).moved(offset), "moved")
    assert moved.find(0xFFFFFFFF81000041 + offset) == Symbol("spin")
    assert moved.address("xennet_poll") == 0xFFFFFFFFC0000000
    assert moved.address("cpu_debug_store") == 0x1000


@pytest.mark.parametrize(
    "data",
    [
        KALLSYMS.encode("utf-8-sig"),
        KALLSYMS.replace("\n", "\r\n").encode(),
        KALLSYMS.replace("ffffffffc", "FFFFFFFFC").encode(),
        KALLSYMS.replace(" ", "  ").replace("\t", " ").replace("\n", " \n ").encode(),
        f"web:~# cat /proc/kallsyms\n        U absent\n{KALLSYMS.rstrip()}".encode(),
    ],
    ids=["BOM", "Windows", "upper case", "spaces", "console"],
)
def test_spellings_of_one_listing(load, data):
    file = load(data)
    assert (file.listing, file.build_id) == (KALLSYMS, None)


def test_elf(load, elves):
    file = load(elves["vmlinux"])
    assert file.build_id.hex() == "0123456789"
    found = [file.table.find(address) for address in file.table.functions()]
    assert found == [Symbol("start"), Symbol("spin")]
    assert file.table.address("spin") == 0xFFFFFFFF81000040
    assert file.table.find(file.table.address("table")) is None


@pytest.mark.parametrize(
    ("name", "message"),
    [("stripped", "is stripped"), ("object", "an object file"), ("narrow", "not an x86-64")],
)
def test_unusable_elf(load, elves, name, message):
    with pytest.raises(XenoprofError, match=message):
        load(elves[name])


def test_damaged_elf_is_read_or_refused(load, elves):
    chance, whole, outcomes = random.Random(1), elves["vmlinux"], set()
    with pytest.raises(XenoprofError, match="truncated or damaged"):
        load(whole[:-1])
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(8):
            data[chance.randrange(-800, 64)] = chance.randrange(256)  # the tables and the header
        try:
            outcomes.add(type(load(data)))
        except XenoprofError:
            outcomes.add(XenoprofError)
    assert outcomes == {symbolfile.SymbolFile, XenoprofError}


UNUSABLE = {
    "is empty": b"",
    "is a bzImage": b"MZ".ljust(0x202, b"\0") + b"HdrS",
    "is compressed": gzip.compress(KALLSYMS.encode()),
    "neither text .* nor": bytes(5000),
    "neither text in UTF-8": KALLSYMS.encode("utf-16"),
    "no lines of address": b"CONFIG_XEN=y\n",
    "every address .* is zero": b"0000000000000000 T _stext\n0000000000000000 t spin\n",
    "placeholder": b"ffffffffffffffff B The real System.map is in the -dbg package\n",
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_unusable_file(load, message):
    with pytest.raises(XenoprofError, match=message):
        load(UNUSABLE[message])


def test_missing_file(tmp_path):
    with pytest.raises(XenoprofError, match="cannot read .*absent: No such file"):
        symbolfile.load(tmp_path / "absent")
