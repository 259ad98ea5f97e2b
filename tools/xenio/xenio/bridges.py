"""The fast path's state in dom0's bridge module. No other module knows a sysfs path."""

import errno
import os

from . import XenioError

MODES = ("off", "auto")
SLOW = "slow_"
# What sysfs answers when a device goes away under a reader. EINVAL is from the net class.
GONE = (errno.ENOENT, errno.ENODEV, errno.EINVAL)


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read().decode().strip()


def _write(path: str, value: str, what: str) -> None:
    try:
        with open(path, "wb", buffering=0) as file:
            file.write(value.encode())
    except OSError as error:
        raise XenioError(f"cannot set {what} to {value}: {error.strerror}") from error


class Bridges:
    def __init__(self, sysfs: str = "/sys") -> None:
        self._net = f"{sysfs}/class/net"
        self._module = f"{sysfs}/module/bridge"
        self._default = f"{self._module}/parameters/xenio_mode"

    def require_xenio(self) -> None:
        if not os.path.isdir(self._module):
            raise XenioError("the bridge module is not loaded; run `modprobe bridge`")
        if not os.path.exists(self._default):
            raise XenioError(
                "Debian's bridge module is loaded, and it has no fast path; "
                "install xenio's bridge.ko for this kernel and reboot"
            )

    def names(self) -> list[str]:
        devices = os.listdir(self._net) if os.path.isdir(self._net) else []
        return sorted(name for name in devices if os.path.isdir(f"{self._net}/{name}/bridge"))

    def state(self, name: str) -> tuple[str, int, dict[str, int]] | None:
        """Mode, fast frames, and slow frames by reason. None if the bridge has just gone."""
        home = f"{self._net}/{name}/xenio"
        try:
            files = sorted(file for file in os.listdir(home) if file.startswith(SLOW))
            slow = {file.removeprefix(SLOW): int(_read(f"{home}/{file}")) for file in files}
            return self.mode(name), int(_read(f"{home}/fast")), slow
        except OSError as error:
            if error.errno in GONE:
                return None
            raise

    def mode(self, name: str) -> str:
        return _read(f"{self._net}/{name}/xenio/mode")

    def set_mode(self, name: str, mode: str) -> None:
        _write(f"{self._net}/{name}/xenio/mode", mode, f"bridge {name}")

    def default_mode(self) -> str:
        return _read(self._default)

    def set_default_mode(self, mode: str) -> None:
        _write(self._default, mode, "the default for new bridges")
