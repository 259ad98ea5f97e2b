"""The command lines of apply, top, why, doctor, metrics and ab. Each is imported only when run."""

import argparse
from collections.abc import Callable

from .arguments import Seconds, Whole, pattern, some_of
from .host import Host
from .settings import FEATURES

DAY = 86400
MANY = 1_000_000

AddParser = Callable[..., argparse.ArgumentParser]


def add_commands(add_parser: AddParser) -> None:
    """Each sets `operate`, which takes the host, the options, and the words after `--`."""
    for add in (_add_apply, _add_top, _add_why, _add_doctor, _add_metrics, _add_ab):
        add(add_parser)


def _add_apply(add_parser: AddParser) -> None:
    apply = add_parser(
        "apply",
        help="put a file of settings in force: all of it, or none",
        description="Put a file of settings in force, in place of the last. Print each change, "
        "and each line that waits for a guest, a bridge or a module.",
        epilog="It exits with 1, having changed nothing, for a bad line, for a refusal, or while "
        "`xenio ab` runs. A warning leaves the status 0.",
    )
    apply.set_defaults(operate=_apply)
    apply.add_argument("file", nargs="?", metavar="FILE",
                       help="the settings (default: `/etc/xenio.conf`)")  # fmt: skip
    add = apply.add_mutually_exclusive_group().add_argument
    add("--check", action="store_true",
        help="only print the file's settings or bad lines; needs neither root nor Xen")  # fmt: skip
    add("--watch", action="store_true",
        help="stay, even after an error, and set guests and bridges as they appear. "
        "`xenio.service` runs this. Under another hypervisor, or none, it exits with 0 at once",
    )  # fmt: skip


def _add_top(add_parser: AddParser) -> None:
    top = add_parser(
        "top",
        help="watch vCPUs by LLC, guests' traffic and the fast path",
        description="Show where vCPUs run and what guests' networks carry, afresh each interval.",
    )
    top.set_defaults(operate=_top)
    add = top.add_argument
    add("--interval", type=Seconds(0.01, DAY), default=2.0, metavar="S",
        help="the time between views, %(type)s (default: %(default)g)")  # fmt: skip
    add("--count", type=Whole(1, MANY), metavar="N", help="stop after N views, %(type)s")
    add("--batch", action="store_true", help="print plain text with whole names, as into a pipe")
    add("--json", action="store_true", help="print one JSON object a line, for each view")


def _add_why(add_parser: AddParser) -> None:
    why = add_parser(
        "why",
        help="say what limits a guest's network now",
        description="Watch a guest, and say what limits its network now, with the evidence and "
        "the command that would cure it. Nothing is changed.",
        epilog="It exits with 0 whether or not it finds a cause.",
    )
    why.set_defaults(operate=_why)
    add = why.add_argument
    add("guest", metavar="GUEST", help="its name or id")
    add("--duration", type=Seconds(0.1, DAY), default=2.0, metavar="S",
        help="how long to watch, %(type)s (default: %(default)g)")  # fmt: skip
    add("--json", action="store_true", help="print one JSON object")


def _add_doctor(add_parser: AddParser) -> None:
    doctor = add_parser(
        "doctor",
        help="find what costs this host speed or safety",
        description="Find what costs this host speed or safety, and print the commands that would "
        "fix it. Nothing is changed.",
        epilog="It exits with 1 if any finding is a problem. A note leaves the status 0.",
    )
    doctor.set_defaults(operate=_doctor)
    add = doctor.add_argument
    add("--ignore", action="append", default=[], metavar="ID,...", help="leave these findings out")
    add("--json", action="store_true", help="print one JSON object")


def _add_metrics(add_parser: AddParser) -> None:
    metrics = add_parser(
        "metrics",
        help="print counters for Prometheus",
        description="Print the host's counters in Prometheus's text format. This needs "
        "`python3-prometheus-client`.",
        epilog="With either option, every local user can read guests' names and counters.",
    )
    metrics.set_defaults(operate=_metrics)
    add = metrics.add_mutually_exclusive_group().add_argument
    add("--textfile", metavar="FILE", help="replace this file atomically, with mode 644")
    add("--serve", type=Whole(0, 65535), metavar="PORT",
        help="answer each request for `http://127.0.0.1:PORT/metrics` with a new reading, and no "
        "authentication. 0 takes a free port. The address goes to standard error")  # fmt: skip


def _add_ab(add_parser: AddParser) -> None:
    ab = add_parser(
        "ab",
        help="compare runs of a command with features off and on",
        usage="%(prog)s [OPTIONS] -- COMMAND ...",
        description="Run COMMAND with the features off and on by turns, and print the ratio of on "
        "to off. They are switched for the whole host. They go back at the end, and after a "
        "failure, Ctrl-C, SIGTERM, SIGHUP or SIGQUIT, which ends COMMAND but not its children. "
        "COMMAND has no standard input. Progress goes to standard error.",
        epilog="It exits with 0 whatever the ratio. It exits with 1 if a run fails or prints no "
        "number above 0, if something else changes a setting, or if one will not go back.",
    )
    ab.set_defaults(operate=_ab)
    add = ab.add_argument
    add("--pairs", type=Whole(2, MANY), default=6, metavar="N",
        help="runs of each kind, %(type)s (default: %(default)s)")  # fmt: skip
    add("--warm-ups", type=Whole(0, MANY), default=1, metavar="N",
        help="first runs, with the features on, that do not count (default: %(default)s)",
    )  # fmt: skip
    add("--settle", type=Seconds(0, DAY), default=2.0, metavar="S",
        help="the wait before each run that counts, so that the last one's vCPU pairs expire, "
        "%(type)s (default: %(default)g)")  # fmt: skip
    add("--number", type=pattern, metavar="REGEX",
        help="instead of wall time, compare this Python pattern's last match in the output, or "
        "that match's first group")  # fmt: skip
    add("--features", type=some_of(FEATURES), metavar="KEY,...",
        help=f"switch only some of {', '.join(f'`{key}`' for key in FEATURES)}. One that the host "
        "lacks or refuses is then an error, and is otherwise left out with a message")  # fmt: skip
    add("--include-bypass", action="store_true",
        help="switch bridges in `bypass` too. The firewall then applies in the off runs, and may "
        "cut guests off. A bridge that is set or made again meanwhile does not go back to `bypass`",
    )  # fmt: skip
    add("--json", action="store_true", help="print one JSON object")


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
