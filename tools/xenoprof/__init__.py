"""The `xenoprof` command: records a profile of a whole Xen host, and reads it anywhere."""


class XenoprofError(Exception):
    """A failure whose message tells the user the cause."""
