"""The lists in fingerprints/ agree with Debian's sources, and with our own code. No VM."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from xenio_build import fingerprints, linux, modules, xen
from xenio_build.config import KERNELS, ROOT
from xenio_build.series import Tree, apply_patches, patches_in, read_tree
from xenio_build.steps import building
from xenio_fingerprint.definitions import find
from xenio_fingerprint.ledger import Ledger
from xenio_fingerprint.statements import split
from xenio_fingerprint.verdict import compare

XEN_PATCHES = (
    "grant-skip-flush.patch",
    "pv-fast-rdtsc.patch",
    "hvm-keep-walks.patch",
    "sched-halt-in-place.patch",
)
XEN_FILES = (
    *(f"xen/arch/x86/xenio/{name}.c" for name in ("unmap", "rdtsc", "walks")),
    *(f"xen/common/sched/xenio/{name}" for name in ("halt.c", "halt-credit2.h")),
)


class Component(NamedTuple):
    ledger: Ledger
    source: Path
    before: Tree
    """The upstream files that it lives among."""
    patches: list[Path]
    ours: str

    def unlisted(self, names):
        return set(names) - {e.identifier for e in (*self.ledger.subjects, *self.ledger.unwatched)}


def xens():
    tree, _ = xen.upstream()
    patches = patches_in(xen.QUEUE)
    # Other patches come first, and lend these their context.
    shortcuts = [each for each in patches if each.name in XEN_PATCHES]
    tree = apply_patches(tree, patches[: patches.index(shortcuts[0])], "Xen")
    ledger = fingerprints.ledger(fingerprints.XEN)
    ours = "".join((ROOT / name).read_text() for name in XEN_FILES)
    return Component(ledger, xen.source_tree()[0], tree, shortcuts, ours)


def linuxs(module, series):
    kernel, name = linux.fetch(series), module.additions
    tree = read_tree(kernel.source / module.directory, f"{module.directory}/")
    patches = [each for each in patches_in(modules.QUEUE) if each.name.startswith(name)]
    ours = b"".join(module.ours().values()).decode()
    return Component(fingerprints.ledger(name), kernel.source, tree, patches, ours)


@pytest.fixture(
    scope="module",
    params=[None, *((module, series) for module in modules.MODULES for series in KERNELS)],
    ids=lambda param: f"{param[0].name}-{param[1]}" if param else "xen",
)
def component(request):
    with building():
        return linuxs(*request.param) if request.param else xens()


def functions(data):
    """The statements of each function in a file, by name."""
    statements = split(data.decode(errors="replace"))
    heads = (" ".join(each.words) for each in statements if each.words[-1] == "{")
    names = {found[1] for head in heads if (found := re.match(r"(?:[\w*]+ )+(\w+) \(", head))}
    return {name: [each.hash for each in find(statements, name)] for name in names - {"if"}}


def test_debians_source_turns_no_path_off(component):
    assert [str(each) for each in compare(component.ledger, component.source)] == []


def test_every_function_that_we_patch_is_listed(component):
    after = apply_patches(component.before, component.patches, "upstream")
    patched = set()
    for file, data in component.before.items():
        if file.endswith((".c", ".h")) and after[file] != data:
            new = functions(after[file])
            patched |= {name for name, old in functions(data).items() if new.get(name) != old}
    assert patched and not component.unlisted(patched)


def test_every_function_that_our_comments_compare_with_is_listed(component):
    files = {subject.file for subject in component.ledger.subjects} & set(component.before)
    upstreams = {name for file in files for name in functions(component.before[file])}
    comments = " ".join(re.findall(r"(?s)/\*.*?\*/", component.ours))
    mentioned = set(re.findall(r"(\w+)\(\)", comments))
    assert upstreams and not component.unlisted(mentioned & upstreams)


def test_every_path_asks_whether_it_was_built(component):
    for path in component.ledger.paths:
        constant = f"XENIO_BUILT_{path.upper().replace('-', '_')}"
        assert any(constant in each.words for each in split(component.ours))
