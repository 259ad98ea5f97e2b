"""Asking other programs. Only for questions: nothing here changes the host."""

import os
import subprocess

from . import XenioError

SECONDS = 60
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"  # cron's PATH, and plain su's, have no sbin


class NotInstalled(XenioError):
    pass


def _run(words: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
    path = ":".join(filter(None, [os.environ.get("PATH"), SYSTEM_PATH]))
    try:
        return subprocess.run(
            words,
            env=os.environ | {"LC_ALL": "C", "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise NotInstalled(f"{words[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise XenioError(f"{words[0]} gave no answer in {SECONDS} s") from None


def output(*words: str) -> str:
    result = _run(words)
    if result.returncode:
        cause = result.stderr.strip().partition("\n")[0] or f"status {result.returncode}"
        raise XenioError(f"{words[0]} failed: {cause}")
    return result.stdout


def succeeds(*words: str) -> bool:
    return not _run(words).returncode
