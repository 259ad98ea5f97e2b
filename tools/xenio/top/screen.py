"""Views on a terminal, through curses."""

import curses
import os
import time
from collections.abc import Iterator
from contextlib import suppress

from .. import XenioError
from ..columns import clip
from .layout import HEADING, PLAIN, STRONG, Line, lay_out
from .rates import View

STYLES = {PLAIN: curses.A_NORMAL, HEADING: curses.A_REVERSE, STRONG: curses.A_BOLD}
HELP = "q quits; arrows, PgUp and PgDn scroll; g hides guests; i hides vCPUs without I/O"
FIXED_COLUMNS = 56  # of a vCPU's line, beside its two names
SHORTEST_NAME = 12
LONGEST_WAIT_MS = 1000


class Screen:
    def __init__(self, window: "curses.window") -> None:
        self._window = window
        self._first = 0
        self._guests = self._quiet_vcpus = True

    def _lines(self, view: View, width: int) -> list[Line]:
        llcs = [
            llc | {"vcpus": [vcpu for vcpu in llc["vcpus"] if vcpu["io"] or self._quiet_vcpus]}
            for llc in view["llcs"]
        ]
        shown = view | {"llcs": llcs, "guests": view["guests"] if self._guests else []}
        return lay_out(shown, max((width - FIXED_COLUMNS) // 2, SHORTEST_NAME))

    def draw(self, view: View) -> None:
        height, width = self._window.getmaxyx()
        lines, room = self._lines(view, width), height - 1
        self._first = max(min(self._first, len(lines) - room), 0)
        rows = dict(enumerate(lines[self._first : self._first + room]))
        below = len(lines) - self._first - room
        rows[room] = Line(f"{below} more below; {HELP}" if below > 0 else HELP, STRONG)
        self._window.erase()
        for row, line in rows.items():
            text = line.text.ljust(width if line.style == HEADING else 0)
            text = text.encode(self._window.encoding, "replace").decode(self._window.encoding)
            # curses complains of the last cell, and of a window that has just shrunk.
            with suppress(curses.error):
                self._window.addstr(row, 0, clip(text, width), STYLES[line.style])
        self._window.refresh()

    def _obey(self, key: int) -> None:
        page = self._window.getmaxyx()[0] - 1
        steps = {
            curses.KEY_UP: -1,
            curses.KEY_DOWN: 1,
            curses.KEY_PPAGE: -page,
            curses.KEY_NPAGE: page,
        }
        self._first += steps.get(key, 0)
        self._guests ^= key == ord("g")
        self._quiet_vcpus ^= key == ord("i")

    def hold(self, view: View, seconds: float) -> bool:
        """Show it for that long. False if the user has quit."""
        end = time.monotonic() + seconds
        self.draw(view)
        while (left := end - time.monotonic()) > 0:
            self._window.timeout(min(int(left * 1000) + 1, LONGEST_WAIT_MS))
            key = self._window.getch()
            # Without its terminal, getch() would return at once for ever.
            if key == ord("q") or not os.isatty(0):
                return False
            if key != curses.ERR:
                self._obey(key)
                self.draw(view)
        return True


def show(views: Iterator[View], seconds: float) -> None:
    def loop(window: "curses.window") -> None:
        with suppress(curses.error):  # not every terminal can
            curses.use_default_colors()
        with suppress(curses.error):
            curses.curs_set(0)
        screen = Screen(window)
        for view in views:
            if not screen.hold(view, seconds):
                return

    try:
        curses.wrapper(loop)
    except curses.error as error:
        raise XenioError(f"cannot draw on this terminal ({error}); try --batch") from error
