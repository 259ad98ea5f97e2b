"""The hypervisor's LLC detection, compiled for user space and booted on described machines.

llc/parts.toml has the values that come from real dumps. Every other value here is derived
from the layout of the registers.
"""

import re
import subprocess
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

HARNESS = Path(__file__).parent / "llc"
XEN = Path(__file__).parents[2] / "xen"
PARTS = tomllib.loads((HARNESS / "parts.toml").read_text())

INTEL, AMD, HYGON = 1, 2, 4
HYPERVISOR, TOPOEXT, NODE_MSR = 1, 2, 4
DATA, CODE, UNIFIED = 1, 2, 3

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def cache(level: int, sharers: int, kind: int = UNIFIED) -> int:
    return (sharers - 1) << 14 | level << 5 | kind


INNER = (cache(1, 1, DATA), cache(1, 1, CODE), cache(2, 1))


@dataclass(frozen=True)
class Cpu:
    vendor: int = INTEL
    family: int = 6
    model: int = 0
    features: int = 0
    max_leaf: int = 0x16
    max_extended: int = 0x8000001F
    apicid: int = 0
    socket: int = 0
    node: int = 0
    caches: Sequence[int] = (*INNER, cache(3, 2))

    def line(self, number: int) -> str:
        *fields, caches = vars(self).values()
        return " ".join(f"{n:x}" for n in (number, *fields, *caches, *[0] * (8 - len(caches))))


@dataclass
class Booted:
    source: str
    llcs: list[list[int]]
    log: list[str]


Boot = Callable[..., Booted]


@pytest.fixture(scope="module")
def boot(tmp_path_factory: pytest.TempPathFactory) -> Boot:
    work = tmp_path_factory.mktemp("llc")
    sources = sorted((XEN / "arch/x86/xenio").glob("llc*.c"))
    headers = [XEN / "include/xen/xenio/llc.h", XEN / "arch/x86/xenio/llc-private.h"]
    for source in (*sources, *headers):
        for name in re.findall(r"#include <(\w+/\w+\.h)>", source.read_text()):
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).touch()
    flags = "-O1 -Wall -Wextra -Wno-unused-parameter -Werror"
    flags += " -fsanitize=undefined,bounds-strict -fno-sanitize-recover"
    includes = ["-include", HARNESS / "emulation.h", "-I", work, "-I", XEN / "include"]
    program = work / "machine"
    subprocess.run(
        ["gcc", *flags.split(), *includes, *sources, HARNESS / "machine.c", "-o", program],
        check=True,
    )

    def run(
        cpus: Sequence[Cpu], option: str | None = None, later: Sequence[tuple[int, Cpu]] = ()
    ) -> Booted:
        result = subprocess.run(
            [program, str(len(cpus)), *([] if option is None else [option])],
            input="\n".join(cpu.line(n) for n, cpu in (*enumerate(cpus), *later)),
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        source, *rows = result.stdout.splitlines()
        llcs = [[int(cpu) for cpu in row.split(",")] for row in rows]
        return Booted(source, llcs, result.stderr.splitlines())

    return run


def machine(cpu: Cpu, count: int = 8, per_socket: int = 4) -> list[Cpu]:
    return [replace(cpu, apicid=n, socket=n // per_socket) for n in range(count)]


def blocks(count: int, size: int) -> list[list[int]]:
    return [list(range(first, first + size)) for first in range(0, count, size)]


@pytest.mark.parametrize("name", PARTS)
def test_real_part(boot: Boot, name: str) -> None:
    part, layout = PARTS[name], PARTS[name]["layout"]
    signature, amd = part["signature"], part["dump"].startswith("AuthenticAMD")
    model = Cpu(
        vendor=AMD if amd else INTEL,
        family=(signature >> 8 & 15) + (signature >> 20 & 255),
        model=signature >> 4 & 15 | signature >> 12 & 0xF0,
        features=TOPOEXT if amd else 0,
        caches=part["caches"],
    )
    cpus = [
        replace(
            model,
            apicid=socket * layout["socket_ids"] + llc * layout["llc_ids"] + thread,
            socket=socket,
            # Only before Zen is a node also an LLC.
            node=socket * layout["llcs"] + llc if model.family < 0x17 else socket,
        )
        for socket in range(layout["sockets"])
        for llc in range(layout["llcs"])
        for thread in range(layout["llc_cpus"])
    ]
    booted = boot(cpus)
    assert (booted.source, booted.llcs) == ("cpuid", blocks(len(cpus), layout["llc_cpus"]))


def test_apic_ids_beyond_eight_bits_stay_apart(boot: Boot) -> None:
    genoa = Cpu(AMD, 0x19, 0x11, TOPOEXT, caches=(*INNER, cache(3, 16)))
    assert boot([replace(genoa, apicid=n) for n in (0, 15, 256, 271)]).llcs == blocks(4, 2)


def test_a_count_of_sharers_rounds_up_to_a_power_of_two(boot: Boot) -> None:
    rome = Cpu(AMD, 0x17, 0x31, TOPOEXT, caches=(*INNER, cache(3, 6)))
    ids = [*range(6), *range(8, 14)]
    assert boot([replace(rome, apicid=n) for n in ids]).llcs == blocks(12, 6)


@pytest.mark.parametrize(("vendor", "family"), [(AMD, 0x17), (HYGON, 0x18)])
def test_early_zen_keeps_eight_ids_a_complex(boot: Boot, vendor: int, family: int) -> None:
    no_smt = Cpu(vendor, family, 1, TOPOEXT, caches=(*INNER, cache(3, 4)))
    assert boot([replace(no_smt, apicid=2 * n) for n in range(8)]).llcs == blocks(8, 4)


def test_virtual_early_zen_packs_its_ids(boot: Boot) -> None:
    guest = Cpu(AMD, 0x17, 1, TOPOEXT | HYPERVISOR, caches=(*INNER, cache(3, 4)))
    assert boot(machine(guest, per_socket=8)).llcs == blocks(8, 4)


def test_family_10h_reads_its_node_from_an_msr(boot: Boot) -> None:
    opteron = Cpu(AMD, 0x10, 9, NODE_MSR, caches=())
    two_nodes = 1 << 3
    cpus = [replace(opteron, apicid=n, node=two_nodes | n // 6) for n in range(12)]
    assert boot(cpus).llcs == blocks(12, 6)


def test_the_l2_is_last_on_a_part_with_no_l3(boot: Boot) -> None:
    core2 = Cpu(caches=(cache(1, 1, DATA), cache(1, 1, CODE), cache(2, 2)))
    assert boot(machine(core2)).llcs == blocks(8, 2)


def test_hybrid_cores_outside_the_l3_are_their_own_llc(boot: Boot) -> None:
    inside = Cpu(caches=(*INNER, cache(3, 64)))
    outside = Cpu(caches=(cache(1, 1, DATA), cache(2, 8)))
    cpus = [replace(outside, apicid=0), replace(outside, apicid=2)]
    cpus += [replace(inside, apicid=16), replace(inside, apicid=32)]
    assert boot(cpus).llcs == blocks(4, 2)


@pytest.mark.parametrize(
    "cpu",
    [
        pytest.param(Cpu(max_leaf=2), id="no leaf 4"),
        pytest.param(Cpu(AMD, 0xF, features=HYPERVISOR), id="qemu"),
        pytest.param(Cpu(AMD, 0x19), id="no topoext"),
        pytest.param(Cpu(AMD, 0x19, features=TOPOEXT, max_extended=0x80000008), id="no leaf"),
        pytest.param(Cpu(caches=()), id="no caches"),
        pytest.param(Cpu(caches=INNER[:2]), id="only l1"),
        pytest.param(Cpu(features=HYPERVISOR, caches=INNER), id="hidden l3"),
        pytest.param(Cpu(caches=[cache(3, 2)] * 8), id="endless"),
        pytest.param(Cpu(caches=[0xFFFFFFFF]), id="all ones"),
        pytest.param(Cpu(caches=(*INNER, cache(7, 2))), id="level 7"),
        pytest.param(Cpu(caches=(cache(2, 4), cache(3, 1))), id="l3 narrower than l2"),
    ],
)
def test_missing_or_absurd_values_give_the_socket(boot: Boot, cpu: Cpu) -> None:
    booted = boot(machine(cpu))
    assert (booted.source, booted.llcs) == ("socket", blocks(8, 4))


def test_a_cache_that_claims_two_sockets_is_split(boot: Boot) -> None:
    assert boot(machine(Cpu(caches=(*INNER, cache(3, 4096))))).llcs == blocks(8, 4)


words = st.integers(0, 2**32 - 1)
descriptors = words | st.builds(cache, st.integers(1, 4), st.integers(1, 16), st.integers(1, 3))
any_cpu = st.builds(
    Cpu,
    vendor=st.sampled_from([INTEL, AMD, HYGON]),
    family=st.sampled_from([6, 0x10, 0x15, 0x17, 0x18, 0x19]),
    features=st.integers(0, 7),
    apicid=st.integers(0, 16) | words,
    socket=st.integers(0, 2),
    node=st.integers(0, 3),
    caches=st.lists(descriptors, max_size=8),
)


@seeded
@given(st.lists(any_cpu, min_size=1, max_size=10))
def test_any_values_partition_the_cpus_within_sockets(boot: Boot, cpus: list[Cpu]) -> None:
    llcs = boot(cpus).llcs
    assert sorted(cpu for llc in llcs for cpu in llc) == list(range(len(cpus)))
    assert all(len({cpus[cpu].socket for cpu in llc}) == 1 for llc in llcs)


def test_a_cpu_keeps_its_llc_when_it_comes_back(boot: Boot) -> None:
    cpus = machine(Cpu())
    assert boot(cpus, later=[(1, cpus[7]), (7, cpus[7])]).llcs == blocks(8, 2)


def test_the_boot_log_has_one_line(boot: Boot) -> None:
    assert boot(machine(Cpu(), 4)).log == ["xenio: 2 LLCs (cpuid): 0,1:2,3"]


def test_the_largest_host(boot: Boot) -> None:
    cpus = machine(Cpu(caches=(*INNER, cache(3, 16))), 1024, per_socket=256)
    assert boot(cpus).llcs == blocks(1024, 16)
    assert boot(cpus, "0-511:512-1023").llcs == blocks(1024, 512)


def test_too_many_llcs_are_merged_within_their_socket(boot: Boot) -> None:
    cpus = [Cpu(apicid=2 * n, socket=n % 2) for n in range(80)]
    booted = boot(cpus)
    assert len(booted.llcs) == 64
    assert sorted(cpu for llc in booted.llcs for cpu in llc) == list(range(80))
    assert all(len({cpu % 2 for cpu in llc}) == 1 for llc in booted.llcs)
    assert booted.log[:-1] == ["xenio: more than 64 LLCs; the rest are merged with others"]


def test_too_many_sockets_share_the_last_llc(boot: Boot) -> None:
    assert boot(machine(Cpu(), 70, per_socket=1)).llcs[63:] == [list(range(63, 70))]


@pytest.mark.parametrize(
    ("option", "source", "llcs"),
    [
        ("cpuid", "cpuid", blocks(8, 2)),
        ("socket", "socket", blocks(8, 4)),
        ("0-7", "list", blocks(8, 8)),
        ("4-7:0-3", "list", blocks(8, 4)),
        ("0,2,4-5:1,3,6-7", "list", [[0, 2, 4, 5], [1, 3, 6, 7]]),
        ("1-4", "mixed", [[0], [1, 2, 3, 4], [5], [6, 7]]),
    ],
)
def test_override(boot: Boot, option: str, source: str, llcs: list[list[int]]) -> None:
    booted = boot(machine(Cpu()), option)
    assert (booted.source, booted.llcs, len(booted.log)) == (source, llcs, 1)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        *((bad, "expected cpuid, socket") for bad in ("", "sockets", "0:", "0::1", "-1", "0-")),
        ("0-3;4-7", "expected ','"),
        ("0x1", "expected ','"),
        ("0-3:4-8", "does not have"),
        ("4294967296", "does not have"),
        ("3-0", "backwards"),
        ("0-4:4-7", "twice"),
        ("0" * 117, "too long"),
    ],
)
def test_a_bad_override_is_reported_and_ignored(boot: Boot, option: str, cause: str) -> None:
    booted = boot(machine(Cpu()), option)
    assert booted.log[0].startswith(f"xenio: ignoring xenio-llc={option}: ")
    assert cause in booted.log[0]
    assert (booted.source, booted.llcs) == ("cpuid", blocks(8, 2))


@seeded
@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_any_grouping_can_be_given(boot: Boot, groups: list[int]) -> None:
    llcs = [[n for n, g in enumerate(groups) if g == group] for group in dict.fromkeys(groups)]
    option = ":".join(",".join(map(str, llc)) for llc in reversed(llcs))
    assert boot(machine(Cpu(), len(groups)), option).llcs == llcs


@seeded
@given(st.text("0123456789-,:x", max_size=12))
def test_any_text_leaves_every_cpu_in_one_llc(boot: Boot, option: str) -> None:
    llcs = boot(machine(Cpu()), option).llcs
    assert sorted(cpu for llc in llcs for cpu in llc) == list(range(8))
