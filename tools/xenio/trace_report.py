"""What a trace has found, as JSON and as text."""

import json
from collections.abc import Iterable
from contextlib import suppress

from . import XenioError
from .host import Host
from .latency import PERCENTILES, Path
from .report import tabulate
from .samples import HOST, NIC, Sample
from .table import Row
from .text import printable

FORMAT = 1
KINDS = {NIC: "nic", HOST: "host"}
COLUMNS = (*(f"p{p}" for p in PERCENTILES), "max")


def _label(end: Row) -> str:
    if end["kind"] != "guest":
        return "NIC" if end["kind"] == "nic" else "dom0"
    name = printable(str(end["name"] or "?"))
    return f"{name} (domain {end['domid']})"


class Findings:
    def __init__(self, host: Host, every: int) -> None:
        self._host = host
        self._ends: dict[int, Row] = {}
        self.paths: dict[tuple[int, int], Path] = {}
        self.every = every
        self.seconds = 0.0
        self.lost = 0

    def add(self, samples: Iterable[Sample]) -> None:
        for stamps, source, target, frames in samples:
            if (source, target) not in self.paths:
                self.paths[source, target] = Path(source, target)
                self._meet(source)
                self._meet(target)
            self.paths[source, target].add(stamps, frames)

    def _meet(self, end: int) -> None:
        """Look a guest's name up now, since it may be gone by the end."""
        if end in KINDS:
            self._ends[end] = {"kind": KINDS[end], "domid": None, "name": None}
        elif end not in self._ends:
            self._ends[end] = {"kind": "guest", "domid": end, "name": None}
            with suppress(XenioError):
                self._ends[end]["name"] = self._host.domain_names([end]).get(end)

    def _busiest_first(self) -> list[tuple[Row, Row, Path]]:
        ordered = sorted(self.paths.items(), key=lambda item: (-item[1].packets, item[0]))
        return [(self._ends[ends[0]], self._ends[ends[1]], path) for ends, path in ordered]

    def to_json(self) -> str:
        paths = [
            {
                "from": source,
                "to": target,
                "packets": path.packets,
                "frames": path.frames,
                "unfinished": path.unfinished,
                "frozen": path.frozen,
                "invalid": path.invalid,
                "stages": path.stages(),
            }
            for source, target, path in self._busiest_first()
        ]
        summary = {"every": self.every, "seconds": round(self.seconds, 3), "lost": self.lost}
        return json.dumps({"version": FORMAT, **summary, "paths": paths})

    def to_text(self) -> str:
        which = f"1 packet in {self.every}" if self.every > 1 else "Every packet"
        sections = [f"{which}, for {self.seconds:.1f} s. Times are in us."]
        for source, target, path in self._busiest_first():
            rows: list[list[object]] = [
                [name, stage["count"], *(f"{stage[f'{key}_ns'] / 1000:.1f}" for key in COLUMNS)]
                for name, stage in path.stages().items()
            ]
            lines = [
                f"{_label(source)} -> {_label(target)}",
                tabulate(" ".join(["stage", "count", *COLUMNS]).upper(), rows),
                path.unfinished and f"Unfinished: {path.unfinished} dropped or split in the queue",
                path.frozen and f"Frozen: {path.frozen} left out, as the clock stood still",
                path.invalid and f"Invalid: {path.invalid} left out, with stamps out of order",
            ]
            sections.append("\n".join(str(line) for line in lines if line))
        if self.lost:
            sections.append(f"Lost: {self.lost} samples found no room; raise --every")
        return "\n\n".join(sections)
