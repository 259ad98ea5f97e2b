"""Notices when upstream changes code that a fast path stands in for. See docs/rebasing.md.

DKMS runs this package on hosts, so it uses nothing but Python's own library.
"""


class FingerprintError(Exception):
    """A failure whose message tells the user the cause."""
