"""The full command line."""

import argparse

from . import report, settings
from .host import Host
from .status import Status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="xenio", description="Show and change xenio's settings.")
    commands = parser.add_subparsers(dest="command", required=True)

    show = commands.add_parser("status", help="show settings, caches, vCPUs, bridges and vifs")
    show.add_argument("--json", action="store_true", help="print one JSON object")

    keys = (f"  {key}={'|'.join(values or ['NUMBER'])}" for key, values in settings.KEYS.items())
    change = commands.add_parser(
        "set",
        help="change settings: all of them, or none",
        epilog="\n".join(["keys:", *keys]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    change.add_argument("assignments", nargs="+", metavar="KEY=VALUE")
    change.add_argument(
        "--domain", metavar="NAME-OR-ID", help="set cosched or steal to on, off or default for it"
    )
    change.add_argument(
        "--bridge", help="set this bridge alone, and not the default; bridge=bypass needs it"
    )
    return parser


def run(arguments: list[str], host: Host) -> None:
    options = _parser().parse_args(arguments)
    if options.command == "set":
        settings.apply(host, options.assignments, options.domain, options.bridge)
    else:
        status = Status(host)
        print(status.to_json() if options.json else report.render(status))
