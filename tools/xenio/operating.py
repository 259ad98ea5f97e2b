"""The command lines of apply, top, why, doctor, metrics and ab. Each is imported only when run."""

import argparse
from collections.abc import Callable

from .arguments import pattern, seconds, some_of, whole
from .host import Host
from .settings import FEATURES

DAY = 86400
MANY = 1_000_000


def add_commands(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    """Each sets `operate`, which takes the host, the options, and the words after `--`."""
    apply = add_parser("apply", help="put a file of settings in force: all of it, or none")
    apply.set_defaults(operate=_apply)
    apply.add_argument("file", nargs="?", metavar="FILE", help="default: /etc/xenio.conf")
    manner = apply.add_mutually_exclusive_group()
    manner.add_argument("--check", action="store_true",
                        help="only read the file, and print what it says")  # fmt: skip
    manner.add_argument("--watch", action="store_true",
                        help="stay, and set guests and bridges as they appear")  # fmt: skip

    top = add_parser("top", help="watch vCPUs by LLC, guests' traffic and the fast path")
    top.set_defaults(operate=_top)
    top.add_argument("--interval", type=seconds(0.01, DAY), default=2.0, metavar="S",
                     help="seconds between views (default: %(default)g)")  # fmt: skip
    top.add_argument("--count", type=whole(1, MANY), metavar="N", help="stop after N views")
    top.add_argument("--batch", action="store_true", help="print plain text, as into a pipe")
    top.add_argument("--json", action="store_true", help="print one JSON object for each view")

    why = add_parser("why", help="say what limits a guest's network now")
    why.set_defaults(operate=_why)
    why.add_argument("guest", metavar="GUEST", help="its name or id")
    why.add_argument("--duration", type=seconds(0.1, DAY), default=2.0, metavar="S",
                     help="seconds to watch for (default: %(default)g)")  # fmt: skip
    why.add_argument("--json", action="store_true", help="print one JSON object")

    doctor = add_parser("doctor", help="find what costs this host speed or safety")
    doctor.set_defaults(operate=_doctor)
    doctor.add_argument("--ignore", action="append", default=[], metavar="ID,...",
                        help="leave these findings out")  # fmt: skip
    doctor.add_argument("--json", action="store_true", help="print one JSON object")

    metrics = add_parser("metrics", help="print counters for Prometheus")
    metrics.set_defaults(operate=_metrics)
    outlet = metrics.add_mutually_exclusive_group()
    outlet.add_argument("--textfile", metavar="FILE", help="replace this file, atomically")
    outlet.add_argument("--serve", type=whole(0, 65535), metavar="PORT",
                        help="answer at http://127.0.0.1:PORT/metrics")  # fmt: skip

    ab = add_parser(
        "ab",
        help="compare runs of a command with features off and on",
        usage="%(prog)s [OPTIONS] -- COMMAND ...",
        epilog="The features are switched for the whole host, and are put back at the end.",
    )
    ab.set_defaults(operate=_ab)
    ab.add_argument("--pairs", type=whole(2, MANY), default=6, metavar="N",
                    help="runs of each kind (default: %(default)s)")  # fmt: skip
    ab.add_argument("--warm-ups", type=whole(0, MANY), default=1, metavar="N",
                    help="first runs that do not count (default: %(default)s)")  # fmt: skip
    ab.add_argument("--settle", type=seconds(0, DAY), default=2.0, metavar="S",
                    help="seconds to wait before each run (default: %(default)g)")  # fmt: skip
    ab.add_argument("--number", type=pattern, metavar="REGEX",
                    help="compare the number that this finds in the output, not time")  # fmt: skip
    ab.add_argument("--features", type=some_of(FEATURES), metavar="KEY,...",
                    help=f"switch only some of {', '.join(FEATURES)}")  # fmt: skip
    ab.add_argument("--include-bypass", action="store_true",
                    help="switch bridges in bypass too; this may cut guests off")  # fmt: skip
    ab.add_argument("--json", action="store_true", help="print one JSON object")


def _apply(host: Host, options: argparse.Namespace, _: list[str]) -> int:
    from . import apply

    action = apply.check if options.check else apply.watch if options.watch else apply.once
    action(host, options.file)
    return 0


def _top(host: Host, options: argparse.Namespace, _: list[str]) -> int:
    from . import top

    top.run(host, options.interval, options.count, options.batch, options.json)
    return 0


def _why(host: Host, options: argparse.Namespace, _: list[str]) -> int:
    from . import why

    why.run(host, options.guest, options.duration, options.json)
    return 0


def _doctor(host: Host, options: argparse.Namespace, _: list[str]) -> int:
    from . import doctor

    return doctor.run(host, [i for ids in options.ignore for i in ids.split(",")], options.json)


def _metrics(host: Host, options: argparse.Namespace, _: list[str]) -> int:
    from . import metrics

    metrics.run(host, options.textfile, options.serve)
    return 0


def _ab(host: Host, options: argparse.Namespace, program: list[str]) -> int:
    from . import ab

    given = vars(options) | {"command": program}
    return ab.run(host, ab.Options._make(given[name] for name in ab.Options._fields))
