"""Counts the instructions and models the caches of a Xen host that runs in QEMU."""

from .counts import Counts
from .dca import DcaReport
from .engine import Wiring
from .errors import MeterError
from .meter import Meter
from .report import Report
from .sample import Sample

__all__ = ["Counts", "DcaReport", "Meter", "MeterError", "Report", "Sample", "Wiring"]
