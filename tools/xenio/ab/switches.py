"""The settings that a comparison flips, and putting them back."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .. import XenioError
from ..host import Host
from ..hypervisor import SETTINGS
from ..settings import FEATURES
from ..sysfs import BYPASS, NETBACK_PARAMETERS
from ..text import printable

OFF = "off"


class Switch:
    def __init__(
        self, what: str, read: Callable[[], str | None], write: Callable[[str], None], on: str
    ) -> None:
        """`read` gives None once the setting has gone."""
        self.what, self._read, self._write, self.on = what, read, write, on
        self.original = self._expected = read()

    def check(self) -> None:
        if (value := self._read()) != self._expected:
            how = "has gone" if value is None else f"was set to {value} by something else"
            raise XenioError(f"{self.what} {how}, which spoils the comparison")

    def set(self, value: str) -> None:
        self.check()
        self._write(value)
        self._expected = value

    def restore(self) -> None:
        value = self._read()
        if self.original is None or value in (None, self.original):
            return
        # Whoever took the bridge out of our hands may have meant its firewall to apply.
        if self.original == BYPASS and value != self._expected:
            raise XenioError("something else has set it since")
        self._write(self.original)


def _bridge(host: Host, name: str) -> Switch:
    index = host.devices.number(name, "ifindex")

    def read() -> str | None:
        # A bridge that was made again is another bridge, and must not inherit a bypass.
        state = host.bridges.state(name) if host.devices.number(name, "ifindex") == index else None
        return state[0] if state else None

    switch = Switch(f"bridge {printable(name)}", read, partial(host.bridges.set_mode, name), "auto")
    if switch.original == BYPASS:
        switch.on = BYPASS
    return switch


class Switches:
    """Making it changes nothing. `say` is told what will and will not be compared."""

    def __init__(self, host: Host, include_bypass: bool, say: Callable[[str], None]) -> None:
        self._host, self._include_bypass, self._say = host, include_bypass, say
        self._switches: list[Switch] = []
        self.features: list[str] = []

    def _bridges(self) -> Iterator[Switch]:
        self._host.bridges.require_xenio()
        for switch in (_bridge(self._host, name) for name in self._host.bridges.names()):
            if switch.original is None:
                continue
            if switch.original != BYPASS:
                yield switch
            elif self._include_bypass:
                self._say(
                    f"{switch.what} leaves bypass for the off runs; "
                    "the firewall then applies there, and may cut its guests off"
                )
                yield switch
            else:
                self._say(
                    f"{switch.what} stays in bypass throughout, since the firewall might cut its "
                    "guests off otherwise; --include-bypass switches it too"
                )

    def _find(self, feature: str) -> list[Switch]:
        if feature in SETTINGS:
            xen = self._host.hypervisor()
            return [Switch(feature, partial(xen.get, feature), partial(xen.set, feature), "on")]
        if feature in NETBACK_PARAMETERS:
            netback = self._host.netback
            netback.require_xenio()
            if feature not in netback.keys_offered():
                raise XenioError("the loaded netback module is too old for it")
            read, write = partial(netback.setting, feature), partial(netback.set, key=feature)
            return [Switch(feature, read, write, "on")]
        if not (bridges := list(self._bridges())):
            raise XenioError("there is no bridge to switch")
        return bridges

    def take(self, wanted: Sequence[str] | None) -> None:
        """Turn on the features that are wanted, or else all that this host has."""
        for feature in wanted or FEATURES:
            try:
                found = self._find(feature)
                # `off` is always accepted, even where `on` is refused. There would be no way
                # back from that, so `on` is tried first.
                for switch in found:
                    switch.set(switch.on)
                    self._switches.append(switch)
            except XenioError as error:
                if wanted:
                    raise XenioError(f"cannot switch {feature}: {error}") from error
                self._say(f"leaving {feature} out: {error}")
            else:
                self.features.append(feature)
        if not self.features:
            raise XenioError("this host has no feature that can be switched")

    def check(self) -> None:
        for switch in self._switches:
            switch.check()

    def turn(self, on: bool) -> None:
        for switch in self._switches:
            switch.set(switch.on if on else OFF)

    def restore(self) -> list[str]:
        """Describes any that would not go back."""
        stuck = []
        for switch in reversed(self._switches):
            try:
                switch.restore()
            except (XenioError, OSError) as error:
                stuck.append(f"{switch.what} was not put back to {switch.original}: {error}")
        return stuck
