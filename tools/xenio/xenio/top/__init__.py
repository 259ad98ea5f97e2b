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


def _views(host: Host) -> Iterator[View]:
    """Each covers the time since the last. The first has places, but no rates yet."""
    before = Reading(host)
    yield compare(before, before)
    while True:
        now = Reading(host)
        yield compare(before, now)
        before = now


def run(host: Host, interval: float, count: int | None, batch: bool, as_json: bool) -> None:
    host.require_dom0().require_xenio()
    views = itertools.islice(_views(host), None if count is None else count + 1)
    if not (batch or as_json) and sys.stdin.isatty() and sys.stdout.isatty():
        from . import screen

        screen.show(views, interval)
        return
    next(views)
    for _ in itertools.count() if count is None else range(count):
        time.sleep(interval)
        view = next(views)
        if as_json:
            print(json.dumps(view), flush=True)
        else:
            print(*(line.text for line in lay_out(view)), "", sep="\n", flush=True)
