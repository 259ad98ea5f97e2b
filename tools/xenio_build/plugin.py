"""The meter's QEMU plugin."""

from pathlib import Path

from . import chroot, programs, toolchain
from .config import BUILD, ROOT
from .steps import Step, digest

SOURCE = ROOT / "tools/xenio_meter/plugin"
MAP_HEADER = ROOT / "xen/include/public/xenio-map.h"
GLIB = ("/usr/include/glib-2.0", f"/{chroot.LIBRARIES}/glib-2.0/include")
HOME = BUILD / "meter"
FLAGS = (
    "-std=gnu11 -O2 -flto -fno-plt -g -Wall -Wextra -Werror -fPIC -fvisibility=hidden -pthread "
    "-shared"
).split()


def build() -> Path:
    programs.qemu()
    header = programs.QEMU_PLUGIN_HEADER
    plugin = HOME / "meter.so"
    sources = sorted(SOURCE.rglob("*.[ch]"))
    inputs = digest(*FLAGS, header, MAP_HEADER, *sources)
    step = Step("Building the meter's plugin", "meter", inputs, [plugin])
    if step.needed:
        with step:
            units = [path for path in sources if path.suffix == ".c"]
            partial = plugin.with_suffix(".partial")
            HOME.mkdir(exist_ok=True)
            includes = [f"-isystem{path}" for path in (header.parent, *GLIB)]
            compiler = toolchain.command("gcc", *FLAGS, *includes, "-I", MAP_HEADER.parent)
            step.run([*compiler, "-o", partial, *units])
            partial.replace(plugin)
    return plugin
