"""What the Makefile, scripts/quilt and scripts/fingerprint call."""

import shutil
import signal
import sys
from collections.abc import Callable, Sequence

from . import apt, checks, deb, host, linux, modules, quilt, review, xen
from .config import BUILD, DIST, option
from .steps import BuildError, building, say


def dist() -> None:
    with building():
        host.prepare()
        try:
            apt.update(force=True)
        except BuildError as error:
            say(f"warning: {error}\nGoing on with the earlier lists, which may lack security fixes")
        kernel = linux.fetch(option("KERNEL"))
        hypervisor, built = xen.build(), modules.build(kernel)
        xen.install(hypervisor)
        modules.install(kernel, built)
    say(f"xenio on Xen {xen.version()}, and modules for Linux {kernel.release}, are in {DIST}")


def packages() -> None:
    with building():
        host.prepare()
        deb.check_xen()
        deb.build()
    say(f"the packages, on Xen {xen.version()}, are in {deb.HOME}; see docs/install.md")


def check() -> None:
    checks.lint()
    checks.become_pytest("-q", "-m", "not full", *checks.suites("unit"))


def test() -> None:
    checks.lint()
    checks.become_pytest("-m", "not full", *checks.suites())


def test_full() -> None:
    checks.lint()
    checks.become_pytest(*checks.suites())


def refresh() -> None:
    with building():
        host.prepare()
        apt.update(force=True)
        say(f"Debian lists Xen {', '.join(apt.source_versions('xen'))}; XEN_VERSION= picks one")
    say("the next build uses Debian's newest Xen and kernel")


def clean() -> None:
    with building():
        # The lock stays, or a build that waits for it would no longer exclude a new one.
        for path in set(BUILD.iterdir()) - {BUILD / "lock", quilt.HOME}:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        quilt.clean()


TARGETS: dict[str, Callable[[], None]] = {
    "dist": dist,
    "deb": packages,
    "check": check,
    "test": test,
    "test-full": test_full,
    "refresh": refresh,
    "clean": clean,
}


def _run(arguments: Sequence[str]) -> int:
    match arguments:
        case ["quilt", *rest]:
            return quilt.main(rest)
        case ["fingerprint", *rest]:
            return review.main(rest)
        case [target] if target in TARGETS:
            TARGETS[target]()
            return 0
    say(f"usage: python3 -m xenio_build {'|'.join(TARGETS)}|quilt|fingerprint")
    return 2


def main() -> int:
    # A step's children have a process group of their own, and only we can stop them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        return _run(sys.argv[1:])
    except (BuildError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted; run this again to resume")
        return 130


if __name__ == "__main__":
    sys.exit(main())
