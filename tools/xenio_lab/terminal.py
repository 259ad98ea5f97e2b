"""`scripts/lab shell`: a prompt in dom0, on the user's terminal."""

import os
import select
import shlex
import shutil
import sys
import termios
import time
import tty
from contextlib import ExitStack

from .emulator import POLL_SECONDS
from .errors import DeadlineError
from .host import Host

END_OF_INPUT = b"\nexit\n"


def interact(host: Host, timeout: float) -> int:
    columns, rows = shutil.get_terminal_size()
    term = shlex.quote(os.environ.get("TERM", "dumb"))
    job = host.start(
        f"exec <>/dev/hvc1 >&0 2>&0; stty rows {rows} cols {columns}; "
        f"TERM={term} setsid --wait --ctty bash -i"
    )
    keyboard, line = sys.stdin.fileno(), host.terminal.fileno()
    deadline = time.monotonic() + timeout
    with ExitStack() as restore:
        if os.isatty(keyboard):
            settings = termios.tcgetattr(keyboard)
            restore.callback(termios.tcsetattr, keyboard, termios.TCSADRAIN, settings)
            tty.setraw(keyboard)
        sources, prompted = [line], False
        while (ready := select.select(sources, [], [], POLL_SECONDS)[0]) or job.running:
            if time.monotonic() > deadline:
                raise DeadlineError(f"the shell was open for over {timeout:g} s")
            host.check()
            if line in ready:
                if not (data := os.read(line, 4096)):
                    break
                sys.stdout.buffer.write(data)
                sys.stdout.flush()
                # dom0 drops what is typed before its terminal is open.
                if not prompted:
                    sources, prompted = [line, keyboard], True
            if keyboard in ready:
                if not (data := os.read(keyboard, 4096)):
                    sources = [line]
                host.terminal.sendall(data or END_OF_INPUT)
    return job.wait().status
