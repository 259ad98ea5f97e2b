"""What the subcommands that read a profile do with their options."""

import json
import sys
from argparse import Namespace
from typing import Any

from xenio.text import printable

from . import XenoprofError, analysis, diff, export, flame, output, report


def run(options: Namespace) -> None:
    subcommands = {"report": _report, "diff": _diff, "flame": _flame, "export": _export}
    subcommands[options.subcommand](options)


def _load(path: str, domain: str | None) -> analysis.Profile:
    profile = analysis.load(path)
    try:
        return profile if domain is None else profile.only(domain)
    except XenoprofError as error:
        raise XenoprofError(f"{path}: {error}") from None


def _print(result: str | dict[str, Any]) -> None:
    text = result if isinstance(result, str) else json.dumps(result)
    # The terminal's encoding may lack some of a name's characters.
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, "backslashreplace"))


def _report(options: Namespace) -> None:
    profile, by = _load(options.file, options.domain), options.by
    _print(report.to_json(profile, by) if options.json else report.render(profile, by, options.top))


def _diff(options: Namespace) -> None:
    a, b, by = _load(options.a, options.domain), _load(options.b, options.domain), options.by
    _print(diff.to_json(a, b, by) if options.json else diff.render(a, b, by, options.top))


def _flame(options: Namespace) -> None:
    output.write(options.output, flame.render(_load(options.file, options.domain)), options.file)
    if options.output != "-":
        print(f"Wrote {printable(options.output)}; open it in a browser.", file=sys.stderr)


def _export(options: Namespace) -> None:
    if options.format == "pprof" and options.output == "-" and sys.stdout.isatty():
        raise XenoprofError("pprof's format is binary; give -o FILE")
    encode = export.pprof if options.format == "pprof" else export.folded
    output.write(options.output, encode(_load(options.file, options.domain)), options.file)
