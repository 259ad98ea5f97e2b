"""The fast paths that were built off, as the running hypervisor and modules report them."""

from . import XenioError
from .sysfs import BYPASS
from .table import Row, parse_table

COLUMNS = "path file name state"
MODULES = ("bridge", "xen_netback")
STATES = {
    "changed": "has changed",
    "missing": "is missing",
    "unreadable": "cannot be parsed",
    "unrecorded": "has no fingerprint",
}
# The paths that each value turns on.
PATHS = {
    ("skip-flush", "on"): ("skip-flush",),
    ("fast-rdtsc", "on"): ("fast-rdtsc",),
    ("keep-walks", "on"): ("keep-walks",),
    ("halt-in-place", "on"): ("halt-in-place",),
    ("netback", "on"): ("netback-tx", "netback-rx", "netback-unmap"),
    ("bridge", "auto"): ("bridge-forward", "bridge-local"),
    ("bridge", BYPASS): ("bridge-bypass",),
}
# These do more than turn paths on: steering needs the one, and the other ends a bypass.
ALWAYS_ACCEPTED = (("netback", "on"), ("bridge", "auto"))


def of_modules(sysfs: str) -> list[Row]:
    rows = []
    for module in MODULES:
        path = f"{sysfs}/module/{module}/parameters/xenio_built_off"
        try:
            with open(path, encoding="utf-8") as file:
                rows += parse_table(file.read(), COLUMNS)
        except FileNotFoundError:  # not loaded, or Debian's, or an earlier xenio's
            continue
        except ValueError as error:
            raise XenioError(f"{path} is malformed: {error}") from error
    return rows


def causes(rows: list[Row]) -> dict[str, str]:
    """For each path, what in upstream's source turned it off."""
    found: dict[str, list[str]] = {}
    for row in rows:
        state = STATES.get(str(row["state"]), row["state"])
        found.setdefault(str(row["path"]), []).append(f"{row['name']} in {row['file']} {state}")
    return {path: ", and ".join(each) for path, each in found.items()}


def shortfall(rows: list[Row], key: str, value: str) -> str | None:
    """Why a setting would not do all that it stands for."""
    off = causes(rows)
    paths = [path for path in PATHS.get((key, value), ()) if path in off]
    return "; ".join(f"{path} is built off, since {off[path]}" for path in paths) or None


def refusal(rows: list[Row], key: str, value: str) -> str | None:
    """Why a setting cannot be made at all."""
    return None if (key, value) in ALWAYS_ACCEPTED else shortfall(rows, key, value)
