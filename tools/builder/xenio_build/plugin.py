"""The meter's QEMU plugin."""

from collections.abc import Sequence
from pathlib import Path

from . import apt
from .config import BUILD, ROOT
from .steps import BuildError, Step, digest, fresh_directory, query

SOURCE = ROOT / "tools/meter/plugin"
MAP_HEADER = ROOT / "xen/include/public/xenio-map.h"
HOME = BUILD / "meter"
FLAGS = (
    "-std=gnu11 -O2 -flto -fno-plt -g -Wall -Wextra -Werror -fPIC -fvisibility=hidden -pthread "
    "-shared"
).split()


def _upstream(version: str) -> str:
    """A Debian version without its revision."""
    return version.rpartition("-")[0] or version


def source_version(installed: str, listed: Sequence[str]) -> str:
    """The installed QEMU's own source version, or else one with the same upstream tarball."""
    same = [version for version in listed if _upstream(version) == _upstream(installed)]
    if not same:
        raise BuildError(
            f"QEMU {installed} is installed, but Debian 12 lists source for "
            f"{', '.join(listed) or 'no version'}; install Debian 12's qemu-system-x86"
        )
    return installed if installed in same else same[0]


def _header() -> Path:
    """The plugin API's header, which no binary package ships."""
    installed = query(["dpkg-query", "-W", "-f", "${source:Version}", "qemu-system-x86"])
    if not installed:
        raise BuildError("the meter needs the package qemu-system-x86, which is not installed")
    header = HOME / "qemu/qemu-plugin.h"
    step = Step("Fetching QEMU's plugin header", "qemu-header", _upstream(installed), [header])
    if step.needed:
        apt.update()
        version = source_version(installed, apt.source_versions("qemu"))
        with step:
            into = fresh_directory(header.parent)
            apt.download_source(step, "qemu", version, into)
            member = ["--wildcards", "--strip-components=3", f"*/include/qemu/{header.name}"]
            step.run(["tar", "-xf", next(into.glob("*.orig.tar.?z")), *member], into)
            for download in into.glob("qemu_*"):
                download.unlink()
    return header


def build() -> Path:
    header = _header()
    plugin = HOME / "meter.so"
    sources = sorted(SOURCE.rglob("*.[ch]"))
    inputs = digest(*FLAGS, header, MAP_HEADER, *sources)
    step = Step("Building the meter's plugin", "meter", inputs, [plugin])
    if step.needed:
        with step:
            units = [path for path in sources if path.suffix == ".c"]
            partial = plugin.with_suffix(".partial")
            includes = ["-isystem", str(header.parent), "-I", str(MAP_HEADER.parent)]
            step.run(["gcc", *FLAGS, *includes, "-o", partial, *units])
            partial.replace(plugin)
    return plugin
