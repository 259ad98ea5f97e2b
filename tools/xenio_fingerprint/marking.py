"""Upstream's text, with what differs from the nearest accepted version marked."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from .ledger import Hashes, Ledger
from .verdict import Difference


def _matcher(old: Hashes, new: Hashes) -> SequenceMatcher[str]:
    return SequenceMatcher(None, old, new, autojunk=False)


def _marks(old: Hashes, difference: Difference) -> tuple[set[int], dict[int, int]]:
    """The lines that are new, and how many statements have gone from before each line."""
    statements = difference.statements
    new: set[int] = set()
    gone = {}
    for kind, old_start, old_end, start, end in _matcher(old, difference.hashes).get_opcodes():
        if kind == "equal":
            continue
        new.update(line for each in statements[start:end] for line in each.lines)
        if (fewer := (old_end - old_start) - (end - start)) > 0:
            at_end = start == len(statements)
            gone[statements[-1].lines.stop if at_end else statements[start].lines.start] = fewer
    return new, gone


def marked(ledger: Ledger, difference: Difference) -> Iterator[str]:
    paths = ", ".join(ledger.paths_of(difference.subject))
    yield f"{difference}, which turns off {paths}."
    if not difference.statements:
        return
    versions = ledger.versions.get(difference.subject) or {(): ""}
    nearest = max(versions, key=lambda old: _matcher(old, difference.hashes).ratio())
    if nearest:
        yield f"Against {versions[nearest]}, + marks what is new or changed, and - what has gone:"
    new, gone = _marks(nearest, difference)

    text = difference.source.encode(errors="surrogateescape").decode(errors="replace").split("\n")
    code = {line for each in difference.statements for line in each.lines}
    # Of a whole function, the comments are worth reading too.
    shown = set(range(min(code), max(code) + 1)) if difference.subject.is_whole else code
    for line in sorted(shown | set(gone)):
        if line in gone:
            yield f"-        ({gone[line]} statement{'s' * (gone[line] != 1)})"
        if line in shown:
            yield f"{'+' if line in new else ' '} {line:5}  {text[line - 1].expandtabs()}".rstrip()
