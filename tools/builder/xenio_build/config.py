"""Where things are, and what Config.mk says."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"
DIST = BUILD / "dist"
KERNELS = ("6.12",)


def defaults() -> dict[str, str]:
    """Config.mk's values, whatever the environment says."""
    text = (ROOT / "Config.mk").read_text()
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
