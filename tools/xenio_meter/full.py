"""The one way into tools/xenio_cache, whose full model of a machine can replace the meter's own.

The meter and the lab work without that folder, so it is imported only when a machine is asked for.
plugin/full.h is the same for the plugin.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import MeterError
from .image import XenImage
from .probe import Probe

if TYPE_CHECKING:
    from xenio_cache.model import FullModel as FullModel
    from xenio_cache.model import FullReport as FullReport
    from xenio_cache.model import Interval as Interval


def load(
    machine: str, probe: Probe, image: XenImage, llc_of_cpu: Sequence[int], directory: Path
) -> "FullModel":
    try:
        from xenio_cache.model import FullModel
    except ModuleNotFoundError as error:
        if error.name not in ("xenio_cache", "xenio_cache.model"):
            raise
        raise MeterError(
            f"the machine {machine} needs the full cache model, and tools/xenio_cache is not "
            "here; without it the models are llc and none"
        ) from None
    return FullModel(machine, probe, image, llc_of_cpu, directory)
