"""scripts/fingerprint: show what upstream has changed, and record that it has been read."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from xenio_fingerprint.ledger import Ledger, Subject
from xenio_fingerprint.marking import marked
from xenio_fingerprint.verdict import Difference, compare

from . import fingerprints, host, linux, xen
from .config import option
from .steps import BuildError, building


class Source(NamedTuple):
    components: Sequence[str]
    tree: Path
    name: str


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/fingerprint",
        description="Print each upstream function that differs from its fingerprints, with its "
        "changed statements marked. The sources are those that `make` would use.",
        epilog="The exit status is 1 while something differs. See docs/rebasing.md.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these functions")
    parser.add_argument(
        "--record", action="store_true", help="accept the named functions, which you have read"
    )
    parser.add_argument("--linux", type=Path, metavar="TREE", help="look at this Linux instead")
    parser.add_argument("--xen", type=Path, metavar="TREE", help="look at this Xen instead")
    return parser


def _given(components: Sequence[str], tree: Path, project: str, landmark: str) -> Source:
    if not (tree / landmark).is_dir():
        raise BuildError(f"{tree} is not a {project} tree: it has no {landmark}")
    return Source(components, tree, tree.resolve().name)


def _sources(linux_tree: Path | None, xen_tree: Path | None) -> Iterator[Source]:
    if linux_tree:
        yield _given(fingerprints.LINUX, linux_tree, "Linux", "net/bridge")
    if xen_tree:
        yield _given([fingerprints.XEN], xen_tree, "Xen", "xen/common")
    if not (linux_tree or xen_tree):
        with building():
            host.prepare()
            kernel, (tree, _) = linux.fetch(option("KERNEL")), xen.source_tree()
        yield Source(fingerprints.LINUX, kernel.source, kernel.version)
        yield Source([fingerprints.XEN], tree, xen.version())


def _answers_to(subject: Subject) -> set[str]:
    return {subject.name, subject.title, subject.identifier}


def _check_names(names: Sequence[str], ledgers: Sequence[Ledger]) -> None:
    known = {name for each in ledgers for one in each.subjects for name in _answers_to(one)}
    if unknown := [name for name in names if name not in known]:
        raise BuildError(f"for these sources, no list in {fingerprints.HOME} names {unknown[0]}")


def _record(found: Sequence[tuple[Source, Ledger, Difference]]) -> None:
    if lost := [difference for _, _, difference in found if not difference.statements]:
        raise BuildError(
            f"{lost[0]}, so nothing is recorded; correct its line in {fingerprints.HOME}"
        )
    for source, ledger, difference in found:
        ledger.record(difference.subject, difference.hashes, source.name)
        print(f"Recorded {difference.subject.title} as it is in {source.name}.")


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.record and not options.names:
        parser.error("--record needs the name of each function that you have read")
    sources = list(_sources(options.linux, options.xen))
    ledgers = [(each, fingerprints.ledger(name)) for each in sources for name in each.components]
    _check_names(options.names, [ledger for _, ledger in ledgers])
    found = [
        (source, ledger, difference)
        for source, ledger in ledgers
        for difference in compare(ledger, source.tree)
        if not options.names or _answers_to(difference.subject) & set(options.names)
    ]
    for source, ledger, difference in found:
        print(f"{source.name}: " + "\n".join(marked(ledger, difference)), end="\n\n")
    if not found:
        print(f"Nothing differs in {' or '.join(source.name for source in sources)}.")
    elif options.record:
        _record(found)
    else:
        names = dict.fromkeys(each.subject.identifier for _, _, each in found)
        print("Once our code does what each of these does, run this again with")
        print("  --record", *names)
        return 1
    return 0
