"""`xenio top`: who runs where and with whom, and what the guests' networks carry."""

import itertools
import json
import sys
import time
from collections.abc import Iterator

from ..host import Host
from ..reading import Reading
from .layout import lay_out
from .rates import View, compare


def _views(host: Host, before: Reading) -> Iterator[View]:
    """Each covers the time since the last."""
    while True:
        now = Reading(host)
        yield compare(host, before, now)
        before = now


def run(host: Host, interval: float, count: int | None, batch: bool, as_json: bool) -> None:
    host.require_any_xen()
    first = Reading(host)
    views = itertools.islice(_views(host, first), count)
    if not (batch or as_json) and sys.stdin.isatty() and sys.stdout.isatty():
        from . import screen

        # It begins with places, and no rates yet.
        screen.show(itertools.chain([compare(host, first, first)], views), interval)
        return
    for _ in itertools.count() if count is None else range(count):
        time.sleep(interval)
        view = next(views)
        if as_json:
            print(json.dumps(view), flush=True)
        else:
            print(*(line.text for line in lay_out(view)), "", sep="\n", flush=True)
