"""The full command line."""

import io
import math
import sys
from functools import partial
from typing import NoReturn

from . import operating, report, settings
from .arguments import Whole, duration
from .host import Host
from .samples import EVERY_MAX
from .status import Status
from .usage import Parser, Table

TRACE_SECONDS = 10.0


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def _help_tables(name: str) -> list[Table]:
    from .help_tables import TABLES

    return TABLES[name]


def _add_status(add_parser: operating.AddParser) -> None:
    status = add_parser(
        "status",
        help="show settings, caches, vCPUs, bridges and vifs",
        description="Show the settings, the last-level caches (LLCs), each cpupool's policy, each "
        "vCPU's place and peer, and the counters of Xen, the bridges and the vifs.",
        epilog="It shows what it can under stock Xen, with Debian's modules or without root, and "
        "still exits with 0. A domain that is starting or ending may be in only some parts.",
    )
    status.add_argument("--json", action="store_true", help="print one JSON object")


def _add_set(add_parser: operating.AddParser) -> None:
    add = add_parser(
        "set",
        help="change settings: all of them, or none",
        description="Change settings until the next boot. If one is refused, the others are "
        "undone, and any that will not go back is named.",
        epilog="It exits with 1 for a bad key or value, no such domain or bridge, a hypervisor or "
        "module that is not xenio's, or a fast path that was built off. `netback=on` and "
        "`bridge=auto` instead turn on the paths that are left, and name the others.",
    ).add_argument
    add("assignments", nargs="+", metavar="KEY=VALUE", help="the changes")
    add("--domain", metavar="NAME-OR-ID",
        help="set `cosched` or `steal` for this domain alone; the value `default` drops the "
        "exception. A number is always an id")  # fmt: skip
    add("--bridge", metavar="BRIDGE",
        help="set `bridge` for this one alone, which `bypass` needs. Otherwise the mode goes to "
        "every bridge, present or future, and ends any `bypass`")  # fmt: skip


def _add_trace(add_parser: operating.AddParser) -> None:
    add = add_parser(
        "trace",
        help="time sampled packets through dom0, stage by stage",
        usage="%(prog)s [OPTIONS] [-- COMMAND ...]",
        description="Sample packets into and out of guests, and print percentiles of their time "
        "in each stage of dom0. With a COMMAND, the trace starts before it and ends with it. "
        "Ctrl-C or SIGTERM ends it sooner. It needs xenio's netback, under any hypervisor.",
        epilog="It exits with 1 if no packet was sampled, or if COMMAND failed.",
    ).add_argument
    add("--duration", type=duration, metavar="S",
        help=f"seconds to trace for, without a COMMAND (default: {TRACE_SECONDS:g})")  # fmt: skip
    add("--every", type=Whole(1, EVERY_MAX), default=100, metavar="N",
        help="time 1 packet in N, at random gaps; %(type)s (default: %(default)s)")  # fmt: skip
    add("--domain", metavar="NAME-OR-ID", help="only packets to or from this guest")
    add("--json", action="store_true",
        help="print one JSON object, and send COMMAND's output to standard error")  # fmt: skip


def parser() -> Parser:
    top = _Parser(
        prog="xenio",
        description="Watch, check and tune guest networking on a xenio host.",
        epilog="Run it as root in dom0. In text, a character of a name that cannot be printed is "
        "spelled out, as in `\\x1b`. JSON has the name itself, and may gain keys at any level.",
    )
    commands = top.add_subparsers(dest="command", required=True)
    for add in (_add_status, _add_set, operating.add_commands, _add_trace):
        add(commands.add_parser)
    for name, each in {"xenio": top, **commands.choices}.items():
        each.tables = partial(_help_tables, name)
    return top


def run(arguments: list[str], host: Host) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    line, program = parser(), []
    # argparse would also take the `--` out of the program's own arguments.
    if arguments[:1] in (["trace"], ["ab"]) and "--" in arguments:
        split = arguments.index("--")
        arguments, program = arguments[:split], arguments[split + 1 :]
        if not program:
            line.error("expected a command after --")
    options = line.parse_args(arguments)
    if options.command == "ab" and not program:
        line.error("expected a command after --")
    if "operate" in options:
        return int(options.operate(host, options, program))
    if options.command == "trace":
        from . import trace  # the other commands need not wait for subprocess to load

        if program and options.duration:
            line.error("give --duration or a command, not both")
        seconds = math.inf if program else options.duration or TRACE_SECONDS
        wanted = trace.Options(seconds, options.every, options.domain, options.json, program)
        trace.run(host, wanted)
    elif options.command == "set":
        settings.apply(host, options.assignments, options.domain, options.bridge)
    else:
        status = Status(host)
        print(status.to_json() if options.json else report.render(status))
    return 0
