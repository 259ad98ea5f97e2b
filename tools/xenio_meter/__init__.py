"""Counts the instructions and models the caches of a Xen host that runs in QEMU."""

from .counts import Counts
from .errors import MeterError
from .meter import Meter
from .report import Report
from .sample import Sample

__all__ = ["Counts", "Meter", "MeterError", "Report", "Sample"]
