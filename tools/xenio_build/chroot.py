"""Debian 13 roots: making one, and running a command in it with no privilege."""

from collections.abc import Sequence
from pathlib import Path

from . import apt
from .config import BUILD, ROOT
from .steps import Step

UNWANTED = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def bootstrap(
    step: Step, packages: Sequence[str], tarball: Path, options: Sequence[str] = ()
) -> None:
    command = ["mmdebstrap", "--verbose", "--variant=apt", f"--include={','.join(packages)}"]
    command += [f"--dpkgopt=path-exclude={pattern}" for pattern in UNWANTED]
    command += [*options, "--aptopt=Acquire::Retries 3", apt.SUITE, str(tarball)]
    step.run([*command, *(f"deb {line}" for line in apt.mirrors())], advice="Check the network. ")


def inside(tree: Path, command: Sequence[str | Path]) -> list[str | Path]:
    """`command`, as run in that root. Of this machine it sees the checkout, in its usual place."""
    words: list[str | Path] = ["bwrap", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    for name in ("usr", "etc", "var"):
        words += ["--bind", tree / name, f"/{name}"]
    for name in ("bin", "sbin", "lib", "lib64"):
        words += ["--symlink", f"usr/{name}", f"/{name}"]
    for path in (ROOT, BUILD.resolve()):
        words += ["--bind", path, path]
    words += ["--setenv", "PATH", "/usr/sbin:/usr/bin", "--setenv", "HOME", "/tmp"]
    return [*words, "--unsetenv", "TMPDIR", "--", *command]
