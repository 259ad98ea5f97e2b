"""Where things are, and what Config.mk says."""

import os
import re
from pathlib import Path


def _is_checkout(path: Path) -> bool:
    return (path / "Config.mk").is_file() and (path / "xen/patches/series").is_file()


def _find_checkout() -> Path:
    """The one that is named, or holds this file or the working directory. Failing that, a guess."""
    if named := os.environ.get("XENIO_CHECKOUT"):
        return Path(named).resolve()
    if _is_checkout(own := Path(__file__).resolve().parents[2]):
        return own
    here = Path.cwd()
    return next(filter(_is_checkout, (here, *here.parents)), here)


ROOT = _find_checkout()
BUILD = ROOT / "build"
DIST = BUILD / "dist"
KERNELS = ("6.12",)


class BuildError(Exception):
    """A failure whose message tells the user the cause."""


def require_checkout() -> None:
    if not _is_checkout(ROOT):
        raise BuildError(
            f"this builds Xen from a checkout of xenio, and {ROOT} is none; "
            "run it inside one, or set XENIO_CHECKOUT to its path"
        )


def defaults() -> dict[str, str]:
    """Config.mk's values, whatever the environment says."""
    require_checkout()
    text = (ROOT / "Config.mk").read_text(errors="replace")
    return dict(re.findall(r"^(\w+)[ \t]*[?:]?=[ \t]*(.*?)[ \t\r]*$", text, re.MULTILINE))


def option(name: str) -> str:
    return os.environ.get(name) or defaults()[name]


def tool_environment() -> dict[str, str]:
    """The environment for upstream tools.

    Xen's makefiles have an XEN_VERSION of their own, so neither our options nor
    the flags of the make that called us may reach them.
    """
    hidden = {*defaults(), "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "PYTHONPATH"}
    hidden |= {"CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS"}
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin:" + env.get("PATH", "")
    env["LC_ALL"] = "C"
    return env
