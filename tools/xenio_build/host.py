"""The build machine: is it one we can use, and does it have our packages?"""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .config import BUILD, ROOT
from .steps import BuildError, Step, digest, query, say

# No hypervisor, kernel or boot loader belongs here: those are only unpacked under build/.
BUILD_PACKAGES = (
    "bubblewrap ca-certificates debian-archive-keyring dpkg-dev fakechroot fakeroot mmdebstrap "
    "mount patch uidmap xz-utils zstd"
).split()
LAB_PACKAGES = (
    "build-essential cpio e2fsprogs ethtool iproute2 iputils-ping sockperf tcpdump util-linux"
).split()
CAPTURE_PACKAGES = ["libzstd-dev"]
BENCH_PACKAGES = "python3-matplotlib wrk".split()
DCA_PACKAGES = [*CAPTURE_PACKAGES, *BENCH_PACKAGES]
DEVELOPER_PACKAGES = [*DCA_PACKAGES, *"git python3-venv quilt shellcheck".split()]
DPKG_JOURNAL = Path("/var/lib/dpkg/updates")
VENV = BUILD / "venv"


def check_distribution(release: Mapping[str, str], machine: str) -> None:
    debian = release.get("ID") == "debian" and release.get("VERSION_ID") in ("12", "13")
    if not debian or machine != "x86_64":
        raise BuildError(
            f"xenio builds on Debian 12 or 13 for x86-64, and this is "
            f"{release.get('PRETTY_NAME', 'an unknown system')} on {machine}; "
            "use a Debian 13 machine or VM"
        )


def _missing(packages: Sequence[str]) -> list[str]:
    listing = query(["dpkg-query", "-W", "-f", "${Package} ${db:Status-Status}\n", *packages])
    return [name for name in packages if f"{name} installed" not in listing.splitlines()]


def _become_root(missing: Sequence[str]) -> list[str]:
    if os.geteuid() == 0:
        return []
    say(f"using sudo to install {' '.join(missing)}")
    if not shutil.which("sudo") or subprocess.run(["sudo", "true"], check=False).returncode:
        raise BuildError(
            "packages are missing and sudo is not available; as root, run: "
            f"apt-get install --no-install-recommends {' '.join(missing)}"
        )
    return ["sudo"]


def prepare(packages: Sequence[str] = ()) -> None:
    """Check the machine, and install what it lacks of the build's packages and `packages`."""
    check_distribution(platform.freedesktop_os_release(), platform.machine())
    if re.search(r"[\s,:#$%]", str(ROOT)):
        raise BuildError(
            f"Xen, Linux and QEMU cannot use a path with a space or any of ,:#$% in it; move {ROOT}"
        )
    missing = _missing([*BUILD_PACKAGES, *packages])
    if not missing:
        return
    as_root = [*_become_root(missing), "env", "DEBIAN_FRONTEND=noninteractive"]
    apt = [*as_root, "apt-get", "-o", "DPkg::Lock::Timeout=300"]
    with Step(f"Installing {' '.join(missing)}", "packages") as step:
        if any(DPKG_JOURNAL.glob("*")):
            # An installation was interrupted, or is running. If this fails, apt says which.
            with suppress(BuildError):
                step.run([*as_root, "dpkg", "--configure", "-a"])
        try:
            step.run([*apt, "update"])
        except BuildError:
            say("apt-get update failed for some source; trying with the lists that it has")
        step.run(
            [*apt, "install", "-y", "--no-install-recommends", *missing],
            advice="Check the network and apt's sources. ",
        )


def developer_tools() -> None:
    """Put the package, the linters and pytest in build/venv."""
    package = ROOT / "tools"
    inputs = digest(package / "pyproject.toml", str(VENV))
    step = Step("Installing the test tools", "venv", inputs, [VENV])
    if step.needed:
        with step:
            step.run(["/usr/bin/python3", "-m", "venv", "--clear", VENV])
            wanted = ["--editable", f"{package}[test]"]
            step.run([VENV / "bin/pip", "install", *wanted], advice="Check the network. ")
