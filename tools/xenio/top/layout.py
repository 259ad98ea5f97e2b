"""A view as lines of text, which fit 80 columns while names are short."""

from typing import NamedTuple

from ..columns import align, cells, clip
from ..sysfs import BYPASS
from ..table import format_cpus
from ..text import amount, printable
from .rates import View

PLAIN, HEADING, STRONG = range(3)
SWITCHES = ("cosched", "steal", "netback", "steer")
SIDES = {"receive": "rx", "transmit": "tx"}


class Line(NamedTuple):
    text: str
    style: int = PLAIN


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.0f}"


def _commonest_cause(guest: View) -> str:
    rates = {
        f"{SIDES[direction]}:{cause}": value
        for direction, by_cause in guest["drop_causes"].items()
        for cause, value in by_cause.items()
    }
    return max(rates, key=rates.__getitem__, default="-") + "+" * (len(rates) > 1)


def _table(columns: str, rows: list[list[str]]) -> list[Line]:
    """A column is a title that starts with < or >, for its side."""
    sides, titles = zip(*((each[0], each[1:]) for each in columns.split()), strict=True)
    heading, *lines = align([titles, *rows], "".join(sides)).split("\n")
    return [Line(heading, HEADING), *map(Line, lines)]


class _Layout:
    def __init__(self, view: View, longest_name: int | None) -> None:
        self._view = view
        self._longest = longest_name

    def _name(self, domain: View) -> str:
        name = printable(domain["name"] or str(domain["domid"]))
        if self._longest is None or cells(name) <= self._longest:
            return name
        # Names in a fleet tend to differ at the end, so the id takes its place.
        suffix = f"~{domain['domid']}"
        return clip(name, self._longest - len(suffix)) + suffix

    def summary(self) -> list[Line]:
        view = self._view
        settings = (f"{key}={view['settings'].get(key, '-')}" for key in SWITCHES)
        rates = (
            f"pairs {'-' if view['pairs'] is None else view['pairs']}",
            f"moves/s {amount(view['moves'])}",
            f"credit lent/s {amount(view['credit_lent'])}",
            f"weight lent/s {amount(view['weight_lent'])}",
        )
        return [
            Line("  ".join([f"Xen {view['xen'] or '-'}", *settings])),
            Line("  ".join([f"over {view['seconds']:.1f} s", *rates])),
            *(Line(f"Missing: {reason}", STRONG) for reason in view["missing"]),
        ]

    def guests(self) -> list[Line]:
        keys = ("receive_packets", "receive_bytes", "transmit_packets", "transmit_bytes", "drops")
        rows = [
            [
                self._name(guest),
                str(guest["domid"]),
                *(amount(guest[key]) for key in keys),
                _commonest_cause(guest),
                guest["cause"] or "-",
            ]
            for guest in self._view["guests"]
        ]
        return _table("<GUEST >ID >RX-PKT/S >RX-B/S >TX-PKT/S >TX-B/S >DROP/S <CAUSE <WHY", rows)

    def bridges(self) -> list[Line]:
        rows = []
        for name, bridge in self._view["bridges"].items():
            commonest = sorted(bridge["slow"].items(), key=lambda item: -item[1])[:2]
            mode = "bypass (no firewall)" if bridge["mode"] == BYPASS else bridge["mode"] or "-"
            slow = " ".join(f"{reason}={amount(frames)}" for reason, frames in commonest)
            counts = [amount(bridge["frames"]), _percent(bridge["fast_share"])]
            rows.append([printable(name), mode, *counts, slow or "-"])
        return _table("<BRIDGE <MODE >FRAMES/S >FAST% <SLOW/S", rows)

    def _vcpu(self, vcpu: View, llc: int) -> list[str]:
        peer = "-"
        if other := vcpu["peer"]:
            peer = f"{self._name(other)}/{other['vcpu']}" + " (apart)" * (other["llc"] != llc)
        return [
            f"  {self._name(vcpu)}/{vcpu['vcpu']}",
            str(vcpu["cpu"]),
            _percent(vcpu["running"]),
            _percent(vcpu["waiting"]),
            amount(vcpu["lent"]),
            amount(vcpu["borrowed"]),
            "back" if vcpu["backend"] else "yes" if vcpu["io"] else "-",
            peer,
        ]

    def llcs(self) -> list[Line]:
        llcs = self._view["llcs"]
        rows = [self._vcpu(vcpu, llc["llc"]) for llc in llcs for vcpu in llc["vcpus"]]
        table = iter(_table("<VCPU >CPU >RUN% >WAIT% >LENT/S >BORROW/S <I/O <PEER", rows))
        lines = [next(table)]
        for llc in llcs:
            busy = "" if llc["running"] is None else f", {llc['running']:.1f} busy"
            name = "" if llc["llc"] is None else f"LLC {llc['llc']}: "
            lines.append(Line(f"{name}CPUs {format_cpus(llc['cpus'])}{busy}", STRONG))
            lines += [next(table) for _ in llc["vcpus"]]
        return lines


def lay_out(view: View, longest_name: int | None = None) -> list[Line]:
    layout = _Layout(view, longest_name)
    lines = layout.summary()
    for table in (layout.bridges(), layout.guests(), layout.llcs()):
        if len(table) > 1:
            lines += [Line(""), *table]
    return lines
