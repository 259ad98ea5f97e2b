"""The `xenio` command: shows and changes xenio's settings from dom0.

Scripts poll `xenio status --json`, often under emulation, so what it imports stays small:
no typing, dataclasses, pathlib or argparse.
"""


class XenioError(Exception):
    """A failure whose message tells the user the cause."""
