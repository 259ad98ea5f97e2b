"""The meter's QEMU plugin."""

from pathlib import Path

from . import chroot, programs, toolchain
from .config import BUILD, ROOT
from .steps import Step, digest

SOURCE = ROOT / "tools/xenio_meter/plugin"
FULL_MODEL = ROOT / "tools/xenio_cache/plugin"  # which may be absent: see full.h
MAP_HEADER = ROOT / "xen/include/public/xenio-map.h"
INCLUDES = (f"-I{SOURCE}", f"-I{MAP_HEADER.parent}")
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
    full_model = sorted(FULL_MODEL.rglob("*.[ch]"))
    sources = [*sorted(SOURCE.glob("*.[ch]")), *full_model]
    flags = [*FLAGS, "-DHAVE_FULL_MODEL"] if full_model else FLAGS
    inputs = digest(*flags, header, MAP_HEADER, *sources)
    step = Step("Building the meter's plugin", "meter", inputs, [plugin])
    if step.needed:
        with step:
            units = [path for path in sources if path.suffix == ".c"]
            partial = plugin.with_suffix(".partial")
            HOME.mkdir(exist_ok=True)
            includes = [f"-isystem{path}" for path in (header.parent, *GLIB)]
            compiler = toolchain.command("gcc", *flags, *includes, *INCLUDES)
            step.run([*compiler, "-o", partial, *units])
            partial.replace(plugin)
    return plugin
