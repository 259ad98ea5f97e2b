"""The plugin in a real QEMU, on bare-metal programs whose counts are known."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from meter.board import ICOUNT, THREADS, Board, built_plugin, refusal
from xenio_meter import Counts, MeterError
from xenio_meter.counts import LINE_BYTES, LLC_BYTES, LLC_SETS, LLC_WAYS, total
from xenio_meter.memory import QemuMemory

LLC_LINES = LLC_BYTES // LINE_BYTES
SAME_SET = LLC_SETS * LINE_BYTES
HIGH = 1 << 32

Boot = Callable[..., Board]
either_clock = pytest.mark.parametrize("accel", [THREADS, ICOUNT], ids=["threads", "icount"])


@pytest.fixture
def directory() -> Iterator[Path]:
    """Short enough for sockets, and with a comma, which QEMU's options must escape."""
    with tempfile.TemporaryDirectory(prefix="meter,") as name:
        yield Path(name)


@pytest.fixture
def boot(directory: Path) -> Iterator[Boot]:
    with ExitStack() as cleanup:

        def start(
            program: str,
            llcs: Sequence[int] = (0,),
            accel: Sequence[str] = THREADS,
            options: Sequence[str] = (),
            more: Sequence[str] = (),
        ) -> Board:
            board = Board(program, directory, llcs)
            return cleanup.enter_context(board.powered(accel, options, more))

        yield start


@either_clock
def test_every_instruction_since_reset_is_counted(boot: Boot, accel: list[str]) -> None:
    parts = boot("main: mov $100000, %ecx; 1: nop; nop; loop 1b; finish", accel=accel).measure()
    assert parts["main"] == Counts(instructions=1 + 3 * 100_000 + 2)
    start_up = 1 + 5 + 7
    assert total(parts.values()).instructions == start_up + parts["main"].instructions


@either_clock
def test_cpus_in_the_same_code_lose_no_counts(boot: Boot, accel: list[str]) -> None:
    program = """
        main: start_second; jmp work
        second: nop
        part work; mov $3000000, %ecx; 1: nop; loop 1b; finish
    """
    parts = boot(program, [0, 1], accel).measure(2)
    assert parts["work"].instructions == 2 * (1 + 6_000_000 + 2)


def test_many_cpus_count_apart(boot: Boot) -> None:
    """QEMU's scoreboards begin with room for 16."""
    program = """
        main: start_second; jmp work
        second: nop
        part work; mov $1000, %ecx; 1: nop; loop 1b; finish
    """
    assert boot(program, [0] * 40).measure(40)["work"].instructions == 40 * (1 + 2000 + 2)


@either_clock
def test_a_device_access_counts_once(boot: Boot, accel: list[str]) -> None:
    """QEMU abandons the block there, and runs that instruction again by itself."""
    program = """
        main: mov $1000, %ecx
        part device; nop; read APIC + 0x30; nop; write APIC + 0x80; nop; loop device; finish
    """
    assert boot(program, accel=accel).measure()["device"] == Counts(6 * 1000 + 2)


def test_a_fault_ends_its_block(boot: Boot) -> None:
    """The division counts, and the ten instructions that were translated with it do not."""
    program = """
        main: handle 0, handler; mov $1000, %ecx; xor %ebx, %ebx
        part faulty; nop; div %ebx; .fill 10, 1, 0x90; hlt
        handler: add $12, %esp; loop faulty; finish
    """
    assert boot(program).measure()["faulty"].instructions == 2 * 1000


def test_an_instruction_across_two_pages_counts_once(boot: Boot) -> None:
    program = """
        main: mov $1000, %ecx; jmp edge
        .org 0x1000 - 4
        edge: nop; nop; mov $1, %eax; loop edge; finish
    """
    assert boot(program).measure()["edge"].instructions == 4 * 1000 + 2


def test_each_round_of_rep_counts_and_so_does_the_last_test(boot: Boot) -> None:
    program = "main: mov $DATA, %edi; mov $1600, %ecx; part fill; rep stosl; part done; finish"
    assert boot(program).measure()["fill"] == Counts(1600 + 1 + 1, misses=100, streamed=98)


@either_clock
@pytest.mark.parametrize("options", [[], ["caches=off"]], ids=["llc", "none"])
def test_every_kind_of_rep(boot: Boot, accel: list[str], options: list[str]) -> None:
    """QEMU runs up to 65,536 rounds at a time; after sti, or under -icount, only one."""
    cases = [
        *((f"rep {op}", 100, 101) for op in "movsb movsw movsl stosb lodsl insb outsw".split()),
        *(("rep stosb", rounds, rounds + 1) for rounds in (0, 1, 65_536, 65_537, 200_000)),
        ("repe cmpsl", 100, 101),
        ("repe scasb", 100, 101),
        ("repne cmpsb", 100, 2),
        ("rep movsb %ss:(%esi), %es:(%edi)", 100, 101),
        ("nop; rep stosb", 100, 102),
        ("sti; rep stosb; cli", 100, 103),
        ("movsl", 100, 1),
        ("cvtsi2ss (%esi), %xmm0", 100, 1),  # its prefix is rep's
    ]
    program = "main: mov $0x200, %eax; mov %eax, %cr4; mov $0x80, %edx\n"
    for n, (code, rounds, _) in enumerate(cases):
        program += f"xor %eax, %eax; mov ${rounds}, %ecx; mov $DATA + {n << 20}, %esi\n"
        program += f"mov %esi, %edi; part case{n}; {code}; part after{n}\n"
    parts = boot(program + "finish", accel=accel, options=options).measure()
    counted = [(*case[:2], parts[f"case{n}"].instructions - 1) for n, case in enumerate(cases)]
    assert counted == cases


@either_clock
def test_interrupts_do_not_change_a_reps_count(boot: Boot, accel: list[str]) -> None:
    program = """
        main: handle 32, tick
            movl $0x1ff, APIC + 0xf0
            movl $0x20000 + 32, APIC + 0x320
            movl $100000, APIC + 0x380
            sti; mov $DATA, %edi; mov $8000000, %ecx
        part fill; rep stosb; part done; cli; finish
        tick: movl $0, APIC + 0xb0; iret
    """
    board = boot(program, accel=accel)
    board.probe.start()
    board.wait()
    with board.probe.stop() as blocks:
        fill, tick = (
            [block for block in blocks if block.virtual == board.symbols.address(name)]
            for name in ("fill", "tick")
        )
    assert [(block.counts.instructions, block.entries) for block in fill] == [(8_000_001, 1)]
    assert tick


@pytest.mark.parametrize(
    ("lines", "stride", "again"),
    [
        pytest.param(LLC_LINES, LINE_BYTES, 0, id="fits"),
        pytest.param(LLC_LINES + 1, LINE_BYTES, LLC_WAYS + 1, id="one-line-too-many"),
        pytest.param(2 * LLC_LINES, LINE_BYTES, 2 * LLC_LINES, id="twice-the-size"),
        pytest.param(LLC_WAYS, SAME_SET, 0, id="fills-a-set"),
        pytest.param(LLC_WAYS + 1, SAME_SET, LLC_WAYS + 1, id="conflicts"),
    ],
)
def test_misses_of_two_sweeps(boot: Boot, lines: int, stride: int, again: int) -> None:
    sweep = f"sweep read, DATA, {lines}, {stride}"
    parts = boot(f"main: {sweep}; part again; {sweep}; finish").measure()
    assert replace(parts["main"], streamed=0) == Counts(2 + 3 * lines + 1, misses=lines)
    assert parts["again"].misses == again


@pytest.mark.parametrize(
    ("streams", "stride", "streamed"),
    [(1, 64, 126), (1, 128, 0), (1, -64, 0), (8, 64, 8 * 126), (9, 64, 0)],
    ids=["forwards", "skipping", "backwards", "eight-at-once", "nine-at-once"],
)
def test_streamed_misses(boot: Boot, streams: int, stride: int, streamed: int) -> None:
    """Each stream covers two pages, and the first line of a page is never streamed."""
    reads = "; ".join(f"read {number << 16}(%esi)" for number in range(streams))
    loop = f"mov $DATA, %esi; mov $128, %ecx; 1: {reads}; add ${stride}, %esi; loop 1b"
    counts = boot(f"main: {loop}; finish").measure()["main"]
    assert (counts.misses, counts.streamed) == (128 * streams, streamed)


def test_each_vm_exit_counts_and_gives_the_next_rip(boot: Boot) -> None:
    """The guest is this same flat machine, and its hypercall is intercepted."""
    segment = "movw $0x{1:x}, VMCB + 0x{0:x} + 2; movl $-1, VMCB + 0x{0:x} + 4"
    program = f"""
        .set VMCB, DATA
        main: mov $0xc0000080, %ecx; rdmsr; or $0x1000, %eax; wrmsr
            mov $0xc0010117, %ecx; mov $VMCB + 0x1000, %eax; xor %edx, %edx; wrmsr
            movl $3, VMCB + 0x10; movl $1, VMCB + 0x58
            {segment.format(0x410, 0xC9B)}; {segment.format(0x420, 0xC93)}
            movl $0x1000, VMCB + 0x4d0; movl $0x11, VMCB + 0x558; movl $2, VMCB + 0x570
            mov $250, %ebx
        part host; movl $guest, VMCB + 0x578; mov $VMCB, %eax; vmrun
            cmpl $beyond, VMCB + 0xc8; jne 1f; dec %ebx; jnz host; 1: finish
        guest: nop; ds vmmcall
        beyond: hlt
    """
    parts = boot(program, more=["-cpu", "max"]).measure()
    assert (parts["host"].exits, parts["guest"].instructions) == (250, 2 * 250)
    assert total(parts.values()).exits == 250


@pytest.mark.parametrize("options", [["caches=off"], ["l1=2:2", "llc=4:2", "xen=1:2:1"]])
def test_other_models_count_the_same_instructions(boot: Boot, options: list[str]) -> None:
    parts = boot("main: sweep read, DATA, 100; finish", options=options).measure()
    assert parts["main"] == Counts(2 + 3 * 100 + 2)


def test_what_an_access_touches(boot: Boot) -> None:
    program = """
        main: read DATA + 62
        part two_pages; write DATA + 0x2000 - 2
        part atomic; lock incl DATA + 0x3000
        part device; read APIC + 0x30
        part done; finish
    """
    parts = boot(program).measure()
    misses = [parts[name].misses for name in ("main", "two_pages", "atomic", "device")]
    assert misses == [2, 2, 1, 0]


def test_accesses_that_qemu_makes_in_helpers_are_seen(boot: Boot) -> None:
    """Without SSE, fxsave writes 160 bytes. An interrupt's frame is no instruction's."""
    program = """
        main: handle 3, handler; mov $DATA + 0x2000, %esp
        part save; fxsave DATA
        part restore; fxrstor DATA + 0x1000
        part trap; int3
        part done; finish
        handler: iret
    """
    parts = boot(program).measure()
    misses = [parts[name].misses for name in ("save", "restore", "trap", "handler")]
    assert misses == [3, 3, 0, 1]  # iret is the first to be seen at the frame


def test_two_mappings_of_a_page_share_its_lines(boot: Boot) -> None:
    program = """
        .set TABLE, 0x10000
        main:
            movl $0x83, TABLE
            movl $DATA + 0x83, TABLE + 4 * 1
            movl $DATA + 0x83, TABLE + 4 * 2
            movl $0xffc00083, TABLE + 4 * 1023
            mov $0x10, %eax; mov %eax, %cr4
            mov $TABLE, %eax; mov %eax, %cr3
            mov $0x80000011, %eax; mov %eax, %cr0
        part first; sweep read, 0x400000, 100
        part alias; sweep read, 0x800000, 100; finish
    """
    parts = boot(program).measure()
    assert (parts["first"].misses, parts["alias"].misses) == (100, 0)


@pytest.mark.parametrize(("llcs", "moved"), [([0, 1], 1000), ([0, 0], 0)])
def test_producer_and_consumer(boot: Boot, llcs: list[int], moved: int) -> None:
    """Five rounds of 1,000 lines. The producer's later writes hit, and invalidate."""
    program = """
        .set TURN, 0x9000
        main: start_second; mov $5, %ebp
        part produce; sweep write, DATA, 1000
        part hand_over; movl $1, TURN; await TURN, 0; dec %ebp; jnz produce; finish
        second: await TURN, 1
        part consume; sweep read, DATA, 1000
        part hand_back; movl $0, TURN; jmp second
    """
    parts = boot(program, llcs).measure()
    assert (parts["produce"].misses, parts["produce"].cross_llc) == (1000, 0)
    assert (parts["consume"].misses, parts["consume"].cross_llc) == (5 * moved, 5 * moved)


@pytest.mark.parametrize(("lap", "spinning"), [(3, 99 * 3), (128, 99 * 128), (129, 0)])
def test_spinning_is_the_short_laps_between_pauses(boot: Boot, lap: int, spinning: int) -> None:
    program = f"main: mov $100, %ecx; 1: pause; .fill {lap - 3}, 1, 0x90; dec %ecx; jnz 1b; finish"
    counts = boot(program).measure()["main"]
    assert (counts.instructions, counts.spinning) == (1 + 100 * lap + 2, spinning)


def test_a_spin_stalls_only_beyond_its_patience(boot: Boot) -> None:
    """A lap is 4 instructions, so 2,048 of them exhaust it. The short spins outnumber that."""
    program = """
        main: mov $3000, %ecx; 1: pause; nop; nop; loop 1b
        part short; mov $3, %ebx
            2: mov $2000, %ecx; 1: pause; nop; nop; loop 1b; .fill 200, 1, 0x90; dec %ebx; jnz 2b
            finish
    """
    parts = boot(program).measure()
    assert (parts["main"].spinning, parts["main"].stalled) == (4 * 2999, 4 * (2999 - 2048))
    assert (parts["short"].spinning, parts["short"].stalled) == (3 * 4 * 1999, 0)


def test_spinning_goes_to_the_code_that_spins(boot: Boot) -> None:
    program = """
        main: mov $100, %ecx; 1: pause; call check; loop 1b
        part unrelated; pause; nop; pause; finish
        check: nop; ret
    """
    spinning = {name: part.spinning for name, part in boot(program).measure().items()}
    assert (spinning["main"], spinning["check"], spinning["unrelated"]) == (99 * 3, 99 * 2, 0)


def test_marks_zero_the_counts_and_keep_the_cache(boot: Boot) -> None:
    board = boot("main: sweep read, DATA, 500; finish")
    instructions = 2 + 3 * 500 + 2
    assert board.measure()["main"] == Counts(instructions, misses=500, streamed=492)

    board.probe.qmp.execute("system_reset")
    board.wait(2)
    board.probe.start()
    assert board.stop() == {}

    board.probe.start()
    board.probe.qmp.execute("system_reset")
    board.wait(3)
    assert board.stop()["main"] == Counts(instructions, misses=0)


def test_arming_reaches_code_that_is_already_translated(boot: Boot) -> None:
    board = boot("main: sweep read, DATA, 500; finish")
    board.probe.qmp.execute("cont")
    board.wait()
    board.probe.start()
    board.probe.qmp.execute("system_reset")
    board.wait(2)
    assert board.stop()["main"] == Counts(2 + 3 * 500 + 2, misses=500, streamed=492)


@either_clock
def test_arming_reaches_cpus_that_never_rest(boot: Boot, accel: list[str]) -> None:
    program = "main: start_second; 1: jmp 1b; second: out %al, $0xe9; 1: jmp 1b"
    board = boot(program, [0, 1], accel)
    board.probe.qmp.execute("cont")
    board.wait()
    time.sleep(0.3)  # until all its code is translated
    board.probe.start()
    time.sleep(0.3)
    assert set(board.stop()) == {"main", "second"}


def test_counts_survive_a_full_code_buffer(boot: Boot, monkeypatch: pytest.MonkeyPatch) -> None:
    """CPU 0 rewrites code until QEMU has flushed many times, while CPU 1 takes interrupts."""
    monkeypatch.setenv("G_SLICE", "always-malloc")  # GLib's own allocator hides a use after free
    program = """
        .set CODE, 0x20000
        main: handle 32, tick; start_second; await 0x9000, 1
            movl $0xc300b0, CODE; mov $CODE, %ebx; mov $20000, %ecx
        part rewrite; mov %cl, CODE + 1; call *%ebx; loop rewrite; finish
        second:
            movl $0x1ff, APIC + 0xf0
            movl $0x20000 + 32, APIC + 0x320
            movl $100000, APIC + 0x380
            movl $1, 0x9000
            sti
        1:  call leaf; jmp 1b
        leaf: ret
        tick: movl $0, APIC + 0xb0; iret
    """
    board = boot(program, [0, 1], ["-accel", "tcg,thread=multi,tb-size=1"])
    assert board.measure()["rewrite"].instructions == 3 * 20_000 + 2
    jit = board.probe.qmp.human("info jit")
    assert int(jit.partition("TB flush count")[2].split()[0]) > 5


def test_a_functions_first_block_counts_its_calls(boot: Boot) -> None:
    program = """
        main: mov $700, %ecx; 1: call function; loop 1b; finish
        function: nop; mov $3, %eax; 2: dec %eax; jnz 2b; ret
    """
    board = boot(program)
    board.probe.start()
    board.wait()
    with board.probe.stop() as blocks:
        start = board.symbols.address("function")
        assert sum(block.entries for block in blocks if block.virtual == start) == 700


def test_a_block_leads_to_its_physical_address(boot: Boot) -> None:
    board = boot("main: movl $0xf4e9e6, DATA + 0xffe; jmp DATA + 0xffe")
    board.probe.start()
    board.wait()
    with board.probe.stop() as blocks:
        memory = QemuMemory(board.probe.qmp, board.directory / "page")
        physical = {block.virtual: memory.physical(block.host) for block in blocks}
        assert physical[0x1000FFE] == 0x1000FFE
        assert physical[board.symbols.address("main")] is None  # ROM
        assert memory.read(0x1000FFE, 3) == b"\xe6\xe9\xf4"


@pytest.mark.parametrize("nodes", [0, 3])
def test_ram_above_the_hole_and_in_several_nodes(boot: Boot, nodes: int) -> None:
    """Of 3 GiB, the last is at 4 GiB. The program sweeps, and calls, the same place in each."""
    places = [0x1000000, 0x41000000, HIGH + 0x1000000]
    program = """
        .set TABLE, 0x10000
        main:
            movl $0x83, TABLE
            movl $0x01000083, TABLE + 4 * 1
            movl $0x41000083, TABLE + 4 * 2
            movl $0x01002083, TABLE + 4 * 3     # bit 13 is the address's bit 32
            movl $0xffc00083, TABLE + 4 * 1023
            mov $0x10, %eax; mov %eax, %cr4
            mov $TABLE, %eax; mov %eax, %cr3
            mov $0x80000011, %eax; mov %eax, %cr0
        .irp n, 1, 2, 3
            movw $0xc3 + (\\n << 8), \\n << 22
            call \\n << 22
        .endr
        part sweeps
        .irp n, 1, 2, 3
            sweep read, "(\\n << 22) + 0x1000", 100
        .endr
            finish
    """
    more = ["-m", "3G", "-cpu", "max"]
    for node in range(nodes):
        more += ["-object", f"memory-backend-ram,id=node{node},size=1G"]
        more += ["-numa", f"node,memdev=node{node}"]
    board = boot(program, more=more)
    board.probe.start()
    board.wait()
    with board.probe.stop() as blocks:
        memory = QemuMemory(board.probe.qmp, board.directory / "page")
        physical = {block.virtual: memory.physical(block.host) for block in blocks}
        assert [physical[n << 22] for n in (1, 2, 3)] == places
        assert [memory.read(place, 2) for place in places] == [b"\xc3\1", b"\xc3\2", b"\xc3\3"]
    sweeps = board.symbols.address("sweeps")
    assert sum(block.counts.misses for block in blocks if block.virtual >= sweeps) == 300


@either_clock
def test_code_that_two_cpus_share_uses_each_ones_llc(boot: Boot, accel: list[str]) -> None:
    program = """
        main: call shared; start_second; finish
        second: call shared; finish
        shared: sweep read, DATA, 100; jmp leave
        leave: ret
    """
    shared = boot(program, [0, 1], accel).measure(2)["shared"]
    assert (shared.misses, shared.cross_llc) == (200, 100)


def test_stop_needs_start(boot: Boot) -> None:
    board = boot("main: finish")
    board.measure()
    with pytest.raises(MeterError, match="without being started"):
        board.stop()


def test_the_end_of_qemu_is_an_error(boot: Boot) -> None:
    board = boot("main: finish")
    board.probe.start()
    board.process.terminate()
    assert board.process.wait(10) == 0
    with pytest.raises(MeterError, match="has QEMU ended"):
        board.stop()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("llcs=0:1", "lists 2 CPUs, but the machine has 1"),
        ("llcs=0:", "llcs=0:: expected"),
        ("llcs=0x", "llcs=0x: expected"),
        ("sets=48", "expected a power of two"),
        ("ways=0", "expected 1 to 64"),
        ("colour=red", "colour=red: unknown option"),
        ("socket=absent/s", "cannot listen on absent/s"),
    ],
)
def test_a_bad_option_is_named(directory: Path, option: str, message: str) -> None:
    assert message in refusal(built_plugin(), option, directory)
