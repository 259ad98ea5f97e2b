"""The full command line."""

import argparse
import io
import math
import sys
from typing import NoReturn

from . import operating, report, settings
from .arguments import whole
from .host import Host
from .samples import EVERY_MAX
from .status import Status

TRACE_SECONDS = 10.0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="xenio", description="Show and change xenio's settings.")
    commands = parser.add_subparsers(dest="command", required=True)

    show = commands.add_parser("status", help="show settings, caches, vCPUs, bridges and vifs")
    show.add_argument("--json", action="store_true", help="print one JSON object")

    keys = (f"  {key}={'|'.join(values or ['NUMBER'])}" for key, values in settings.KEYS.items())
    change = commands.add_parser(
        "set",
        help="change settings: all of them, or none",
        epilog="\n".join(["keys:", *keys, "", "yes and true mean on; no and false mean off"]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    change.add_argument("assignments", nargs="+", metavar="KEY=VALUE")
    change.add_argument(
        "--domain", metavar="NAME-OR-ID", help="set cosched or steal to on, off or default for it"
    )
    change.add_argument(
        "--bridge", help="set this bridge alone, and not the default; bridge=bypass needs it"
    )

    trace = commands.add_parser(
        "trace",
        help="time sampled packets through dom0, stage by stage",
        usage="%(prog)s [--duration S] [--every N] [--domain D] [--json] [-- COMMAND ...]",
        epilog="With a COMMAND, the trace starts before it and ends with it.",
    )
    trace.add_argument(
        "--duration", type=_seconds, metavar="S", help=f"seconds (default: {TRACE_SECONDS:g})"
    )
    trace.add_argument(
        "--every",
        type=whole(1, EVERY_MAX),
        default=100,
        metavar="N",
        help="time 1 packet in N (default: 100)",
    )
    trace.add_argument("--domain", metavar="D", help="only this guest's packets, by name or id")
    trace.add_argument("--json", action="store_true", help="print one JSON object")

    operating.add_commands(commands.add_parser)
    return parser


def run(arguments: list[str], host: Host) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, program = _parser(), []
    # argparse would also take the `--` out of the program's own arguments.
    if arguments[:1] in (["trace"], ["ab"]) and "--" in arguments:
        split = arguments.index("--")
        arguments, program = arguments[:split], arguments[split + 1 :]
        if not program:
            parser.error("expected a command after --")
    options = parser.parse_args(arguments)
    if options.command == "ab" and not program:
        parser.error("expected a command after --")
    if "operate" in options:
        return int(options.operate(host, options, program))
    if options.command == "trace":
        from . import trace  # the other commands need not wait for subprocess to load

        if program and options.duration:
            parser.error("give --duration or a command, not both")
        seconds = math.inf if program else options.duration or TRACE_SECONDS
        wanted = trace.Options(seconds, options.every, options.domain, options.json, program)
        trace.run(host, wanted)
    elif options.command == "set":
        settings.apply(host, options.assignments, options.domain, options.bridge)
    else:
        status = Status(host)
        print(status.to_json() if options.json else report.render(status))
    return 0
