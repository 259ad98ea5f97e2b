"""The builder's use of the lists in fingerprints/."""

from pathlib import Path

from xenio_fingerprint import FingerprintError
from xenio_fingerprint.ledger import Ledger
from xenio_fingerprint.verdict import Verdict

from .config import ROOT
from .steps import BuildError, say

HOME = ROOT / "fingerprints"
LINUX = ("bridge", "netback")
XEN = "xen"

_said: set[str] = set()


def ledger(component: str) -> Ledger:
    try:
        return Ledger(HOME / f"{component}.list")
    except FingerprintError as error:
        raise BuildError(str(error)) from error


def header(component: str, source: Path, what: str) -> bytes:
    """Says which paths are off even when nothing needs compiling, but only once in a run."""
    verdict = Verdict(ledger(component), source)
    for warning in verdict.warnings():
        message = f"warning: for {what}, {warning}. scripts/fingerprint shows the change"
        if message not in _said:
            _said.add(message)
            say(message)
    return verdict.header().encode()
