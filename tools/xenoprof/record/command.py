"""`xenoprof record`: its options, and the order of its steps."""

import argparse

from xenio import XenioError
from xenio.host import Host
from xenio.libxen import ForeignMemory, Hypercalls

from .. import XenoprofError
from ..profile import DEFAULT_FILE, Domain, Writer
from ..text import say
from . import files, listings
from .extent import Extent
from .machine import Machine, VifCounter, find_domain
from .recorder import Recorder
from .session import MAX_GUESTS, PMU, TIMER, Session

DEFAULT_RATE, MIN_RATE, MAX_RATE = 1000, 10, 10000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Profile until COMMAND ends, `--duration` is up, or Ctrl-C, SIGTERM or SIGHUP comes. "
        "Only one recording runs at a time."
    )
    add = parser.add_argument
    add("-o", "--output", default=DEFAULT_FILE, metavar="FILE",
        help="where to write; an earlier file becomes `FILE.old`. Only root may read it, as it "
        "has kernels' addresses (default: `%(default)s`)")  # fmt: skip
    add("--duration", type=float, metavar="SECONDS", help="stop after this long")
    add("--rate", type=int, default=DEFAULT_RATE, metavar="HZ",
        help=f"samples a second on each CPU, from {MIN_RATE} to {MAX_RATE} (default: %(default)s)",
    )  # fmt: skip
    add("--domain", action="append", default=[], metavar="NAME-OR-ID",
        help="only this guest, beside Xen and dom0; may be repeated. A profile holds at most "
        f"{MAX_GUESTS} guests (default: all)")  # fmt: skip
    add("--symbols", action="append", default=[], metavar="NAME=FILE",
        help="a guest's `/proc/kallsyms`, `System.map` or `vmlinux`, which is checked against its "
        "memory; may be repeated (default: the symbols that its kernel keeps)")  # fmt: skip
    add("--source", choices=(TIMER, PMU, "auto"), default=TIMER,
        help="`timer` works on any CPU. `pmu`, the performance counters, is untested. `auto` "
        "takes those if Xen knows them and they advance (default: `%(default)s`)")  # fmt: skip
    add("command", nargs=argparse.REMAINDER, metavar="-- COMMAND",
        help="run this meanwhile; it is ended if it outlasts the recording")  # fmt: skip


def _check(options: argparse.Namespace) -> None:
    if not MIN_RATE <= options.rate <= MAX_RATE:
        raise XenoprofError(f"--rate must be {MIN_RATE} to {MAX_RATE}, not {options.rate}")
    if options.duration is not None and not options.duration > 0:
        raise XenoprofError(f"--duration must be over 0 seconds, not {options.duration:g}")
    for pair in options.symbols:
        if not all(pair.partition("=")):
            raise XenoprofError(f"--symbols takes NAME=FILE, not {pair}")


def _choose(domains: list[Domain], wanted: list[str]) -> list[Domain]:
    named = [find_domain(domains, name) for name in wanted]
    chosen = sorted({domains[0], *named}) if named else domains
    if len(chosen) - 1 > MAX_GUESTS:
        raise XenoprofError(
            f"that is {len(chosen) - 1} guests, and xenoprof's ABI holds {MAX_GUESTS}; "
            "choose some with --domain"
        )
    return chosen


def _paths(domains: list[Domain], chosen: list[Domain], pairs: list[str]) -> dict[Domain, str]:
    """Each guest's symbol file."""
    paths = {}
    for name, _, path in (pair.partition("=") for pair in pairs):
        guest = find_domain(domains, name)
        if not guest.domid:
            raise XenoprofError("--symbols is for guests: dom0's come from its running kernel")
        if guest not in chosen or guest in paths:
            why = "is given twice" if guest in paths else "is not among the --domain options"
            raise XenoprofError(f"--symbols: {guest.name} {why}")
        paths[guest] = path
    return paths


def _add_guests(session: Session, machine: Machine, domains: list[Domain]) -> None:
    for guest in domains[1:]:
        try:
            session.add(guest.domid)
        except XenoprofError:
            if guest.domid in machine.domids():
                raise


def _record(options: argparse.Namespace, host: Host, machine: Machine) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    everyone = machine.domains()
    domains = _choose(everyone, options.domain)
    memory, hypercalls = ForeignMemory(), Hypercalls()
    symbols = {
        guest.domid: listings.of_file(host, memory, guest, path)
        for guest, path in _paths(everyone, domains, options.symbols).items()
    }

    with files.output(options.output) as file, Extent(command, options.duration) as extent:
        with Session(hypercalls, memory, timer=options.source == TIMER) as session:
            if options.source not in ("auto", session.source):
                raise XenoprofError("Xen has no working performance counters on this CPU")
            session.add_host()
            _add_guests(session, machine, domains)
            writer = Writer(file, machine.header(domains, command, session.source, options.rate))
            recorder = Recorder(machine, session, writer)
            totals = recorder.run(extent, VifCounter(host), options.rate)
        extent.end_command()
        # Last, so that a module which the command loaded has its names.
        symbols |= {owner: listings.of_host(owner) for owner in listings.RUNNING}
        for guest in domains[1:]:
            if guest.domid not in symbols and (sampled := recorder.sampled[guest.domid]):
                symbols[guest.domid] = listings.of_guest(host, memory, guest, sampled)
        for owner, listing in symbols.items():
            if listing:
                writer.symbols(owner, listing)
        writer.finish(totals)

    lost = sum(totals.lost.values()) + totals.missed
    say(
        f"wrote {options.output}: {recorder.stored:,} samples in {totals.seconds:.1f} s, "
        f"beside {totals.idle:,} idle and {lost:,} lost"
    )
    return extent.status


def run(options: argparse.Namespace) -> int:
    _check(options)
    host = Host()
    try:
        machine = Machine(host)
        with files.alone():
            return _record(options, host, machine)
    except XenioError as error:
        raise XenoprofError(str(error)) from error
