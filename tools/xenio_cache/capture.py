"""Taking a capture, and saving it. plugin/capture/format.h has the format."""

import struct
import subprocess
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from xenio_meter import Counts, MeterError
from xenio_meter.symbols import Symbol, SymbolTable
from xenio_meter.xen import Owner

from .dca import DOMAIN_COPY, PARTS, USER_COPY, part_of

HEADER = struct.Struct("<III")
SITE = struct.Struct("<QIHH")


class Origin(NamedTuple):
    """A block of code that made an access."""

    block: int
    owner: Owner
    virtual: int


def _extent(table: SymbolTable, name: str) -> range:
    start = table.address(name)
    function = table.find(start)
    if not function:
        return range(start, start)
    return range(start, next(end for end in count(start) if table.find(end) != function))


def copy_code(xen: SymbolTable, kallsyms: str) -> list[range]:
    """The virtual addresses of the two copies. `kallsyms` is of the guests' kernel."""
    kernel = SymbolTable(kallsyms, "the guests' kallsyms")
    return [_extent(xen, DOMAIN_COPY), _extent(kernel, USER_COPY)]


@dataclass(frozen=True)
class Spool:
    """A capture that has ended, as the plugin left it."""

    path: Path
    cores: int
    origins: Sequence[Origin]

    def _table(
        self,
        counts: Iterable[tuple[Owner, int, Counts]],
        site_of: Callable[[Owner, int], tuple[str, str, str]],
        note: bytes,
    ) -> bytes:
        """What xenio-pack reads."""
        instructions: Counter[tuple[str, str, str]] = Counter()
        for owner, virtual, each in counts:
            instructions[site_of(owner, virtual)] += each.instructions - each.spinning
        of_block = {block: site_of(owner, virtual) for block, owner, virtual in self.origins}
        numbers = {site: n for n, site in enumerate(sorted({*instructions, *of_block.values()}))}
        blocks = array("I", [0]) * (max(of_block, default=-1) + 1)
        for block, site in of_block.items():
            blocks[block] = numbers[site]
        pieces = [struct.pack("<I", len(blocks)), blocks.tobytes()]
        pieces += [HEADER.pack(self.cores, len(numbers), len(note)), note]
        for site in numbers:
            name, function, part = site[0].encode(), site[1].encode(), PARTS.index(site[2])
            pieces += [SITE.pack(instructions[site], part, len(name), len(function))]
            pieces += [name, function]
        return b"".join(pieces)

    def save(
        self,
        target: Path,
        packer: Path,
        counts: Iterable[tuple[Owner, int, Counts]],
        names: Mapping[Owner, str],
        symbol_of: Callable[[Owner, int], Symbol],
        note: str = "",
    ) -> None:
        """`counts` are those since the last mark. The spool goes, whatever happens."""

        def site_of(owner: Owner, virtual: int) -> tuple[str, str, str]:
            symbol = symbol_of(owner, virtual)
            return names[owner], symbol.name, part_of(owner, symbol)

        partial = target.with_name(f"{target.name}.partial")
        try:
            table = self._table(counts, site_of, note.encode())
            with partial.open("wb") as output:
                result = subprocess.run(
                    [packer, self.path],
                    input=table,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    check=False,
                )
            if result.returncode:
                raise MeterError(f"cannot save {target}: {result.stderr.decode().strip()}")
            partial.replace(target)
        except OSError as error:
            raise MeterError(f"cannot save {target}: {error.strerror}") from None
        finally:
            self.path.unlink(missing_ok=True)
            if partial.is_file():
                partial.unlink()
