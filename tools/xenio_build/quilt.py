"""Quilt work trees, for editing the patch queues.

A work tree is upstream's source with its `patches` linked to the queue, so `quilt refresh`
writes straight into the repository. Builds never read it.

When upstream or the queue changes behind quilt's back, the tree is stale and is made again.
To know whether that would lose anything, we keep a record of the tree as it last was when it
held nothing but upstream and the queue. A tree that differs from its record is never removed.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import host, linux, modules, xen
from .config import BUILD, option
from .series import Tree, apply_patches, patches_in, read_tree, tree_digest, write_tree
from .steps import BuildError, building, digest, say, write_if_changed

HOME = BUILD / "quilt"
USAGE = "usage: scripts/quilt xen|dom0-kernel QUILT-ARGS..."
# The same for everyone, so that a refresh changes only what was edited.
SETTINGS = """\
QUILT_PATCHES=patches
QUILT_PC=.pc
QUILT_SERIES=series
QUILT_DIFF_ARGS="-p ab --no-timestamps --no-index"
QUILT_REFRESH_ARGS="-p ab --no-timestamps --no-index"
QUILT_DIFF_OPTS=-p
QUILT_PUSH_ARGS=--fuzz=0
"""


@dataclass(frozen=True)
class WorkTree:
    directory: Path

    @property
    def _record(self) -> Path:
        return self.directory / ".pc/xenio.json"

    def _recorded(self) -> dict[str, str]:
        return dict(json.loads(self._record.read_text())) if self._record.exists() else {}

    def _files(self) -> Tree:
        def skip(name: str) -> bool:
            return name.startswith((".pc/", ".xenio-files")) or name.endswith(("~", ".rej"))

        return read_tree(self.directory, skip=skip)

    def _applied(self) -> list[Path]:
        listing = self.directory / ".pc/applied-patches"
        names = listing.read_text().splitlines() if listing.exists() else []
        return [self.directory / "patches" / name for name in names]

    def _basis(self, upstream: Tree) -> str:
        """Fingerprint what the tree is made from: upstream, and the head of the series."""
        applied = self._applied()
        head = patches_in(self.directory / "patches", must_exist=False)[: len(applied)]
        texts = [patch if patch.exists() else b"" for patch in applied]
        return digest(tree_digest(upstream), *(patch.name for patch in head), *texts)

    def _save_record(self, files: str, basis: str) -> None:
        write_if_changed(self._record, json.dumps({"files": files, "basis": basis}).encode())

    def has_edits(self) -> bool:
        if not self.directory.exists():
            return False
        return self._recorded().get("files") != tree_digest(self._files())

    def _create(self, upstream: Tree, queue: Path) -> None:
        partial = self.directory.with_name(self.directory.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        write_tree(upstream, partial)
        (partial / "patches").symlink_to(os.path.relpath(queue, self.directory))
        write_if_changed(partial / ".pc/.version", b"2\n")  # quilt refuses a .pc without it
        new = WorkTree(partial)
        new._save_record(tree_digest(new._files()), new._basis(upstream))
        partial.rename(self.directory)

    def remove(self) -> None:
        """In one step, since half a tree would look like edits."""
        with tempfile.TemporaryDirectory(dir=self.directory.parent) as doomed:
            self.directory.rename(Path(doomed, "tree"))

    def prepare(self, upstream: Tree, queue: Path) -> None:
        if self.directory.exists() and self._recorded().get("basis") != self._basis(upstream):
            if self.has_edits():
                # Refreshing here would silently undo whatever changed the patches.
                kept = Path(tempfile.mkdtemp(".edits", f"{self.directory.name}-", HOME))
                self.directory.rename(kept)
                raise BuildError(
                    f"the patches or upstream changed under edits that were not refreshed; "
                    f"the edited tree is now {kept}. Run this again for a new tree, copy your "
                    "edits into it, and delete the old one"
                )
            say("the patches or upstream changed; starting again with no patch applied")
            self.remove()
        if not self.directory.exists():
            self._create(upstream, queue)

    def _note_state(self, upstream: Tree) -> list[str]:
        """Update the record, and name the files with edits that no patch holds."""
        files = self._files()
        written = [patch for patch in self._applied() if patch.exists()]
        try:
            expected = apply_patches(upstream, written, "the work tree")
        except BuildError:  # a patch was forced, and is not refreshed yet
            self._save_record("", self._basis(upstream))
            return []
        edited = sorted(name for name in files | expected if files.get(name) != expected.get(name))
        self._save_record("" if edited else tree_digest(files), self._basis(upstream))
        return edited

    def run(self, upstream: Tree, arguments: Sequence[str]) -> int:
        settings = self.directory / ".pc/quiltrc"
        write_if_changed(settings, SETTINGS.encode())
        try:
            command = ["quilt", "--quiltrc", str(settings), *arguments]
            status = subprocess.run(command, cwd=self.directory, check=False).returncode
        finally:
            edited = self._note_state(upstream)
        if edited:
            say(f"no patch holds the edits to {', '.join(edited)} yet")
        return status


def clean() -> None:
    """Remove the work trees that hold nothing of the contributor's."""
    for path in sorted(HOME.glob("*")):
        if path.suffix == ".partial":
            shutil.rmtree(path)
        elif not path.is_dir() or WorkTree(path).has_edits():
            say(f"keeping {path}, which has edits that no patch holds")
        else:
            WorkTree(path).remove()


def main(arguments: Sequence[str]) -> int:
    if len(arguments) < 2 or arguments[0] not in ("xen", "dom0-kernel"):
        say(USAGE)
        return 2
    with building():
        host.prepare(["quilt"])
        if arguments[0] == "xen":
            (upstream, name), queue = xen.upstream(), xen.QUEUE
            name = f"xen-{name}"
        else:
            kernel = linux.fetch(option("KERNEL"))
            upstream, queue = modules.upstream(kernel), modules.QUEUE
            name = f"linux-{kernel.series}"
        tree = WorkTree(HOME / name)
        tree.prepare(upstream, queue)
    # An editor may stay open for hours, so builds are not kept waiting.
    say(f"in {tree.directory}")
    return tree.run(upstream, arguments[1:])
