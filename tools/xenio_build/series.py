"""Upstream's files, our patches and our files, merged into a tree to build in."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from .config import BUILD, tool_environment
from .steps import BuildError, digest, disk_full, says_disk_full, write_if_changed

Tree = dict[str, bytes]
"""File contents by relative path."""


def read_tree(root: Path, prefix: str = "", skip: Callable[[str], bool] = lambda _: False) -> Tree:
    """The files under `root`, each named by `prefix` and its relative path."""
    tree = {}
    for directory, _, names in os.walk(root):
        for path in (Path(directory, name) for name in names):
            name = str(path.relative_to(root))
            if path.is_file() and not skip(name):
                tree[prefix + name] = path.read_bytes()
    return tree


def tree_digest(tree: Tree) -> str:
    return digest(*(part for item in sorted(tree.items()) for part in item))


def patches_in(queue: Path, must_exist: bool = True) -> list[Path]:
    if not (queue / "series").is_file():
        raise BuildError(f"{queue / 'series'} does not exist")
    lines = (queue / "series").read_text(encoding="utf-8-sig", errors="replace").splitlines()
    patches = [queue / words[0] for line in lines if (words := line.partition("#")[0].split())]
    for patch in patches:
        if must_exist and not patch.is_file():
            raise BuildError(f"{queue / 'series'} names {patch.name}, which does not exist")
    return patches


def apply_series(upstream: Tree, queue: Path, what: str) -> Tree:
    """`upstream` with the queue's patches applied. Context must match exactly."""
    return apply_patches(upstream, patches_in(queue), what)


def _apply(patch: Path, directory: Path, what: str) -> None:
    result = subprocess.run(
        ["patch", "-p1", "--fuzz=0", "--force", "--reject-file=-", "-i", patch],
        cwd=directory,
        env=tool_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode:
        if says_disk_full(result.stdout):
            raise disk_full()
        detail = "".join(f"\n  {line}" for line in result.stdout.splitlines())
        raise BuildError(
            f"{patch} does not apply to {what}:{detail}\n"
            "docs/building.md shows how to refresh a patch"
        )


def apply_in_place(source: Path, queue: Path, what: str) -> None:
    for patch in patches_in(queue):
        _apply(patch, source, what)


def apply_patches(upstream: Tree, patches: Sequence[Path], what: str) -> Tree:
    tree = dict(upstream)
    for patch in patches:
        text = patch.read_text(errors="replace")
        touched = set(re.findall(r"^(?:--- a|\+\+\+ b)/(\S+)", text, re.MULTILINE))
        with tempfile.TemporaryDirectory(dir=BUILD if BUILD.is_dir() else None) as scratch:
            for name in touched & set(tree):
                write_if_changed(Path(scratch, name), tree[name])
            _apply(patch, Path(scratch), what)
            for name in touched:
                if Path(scratch, name).exists():
                    tree[name] = Path(scratch, name).read_bytes()
                else:
                    tree.pop(name, None)
    return tree


def write_tree(tree: Tree, root: Path) -> None:
    """Make `root` hold `tree`, touching only what differs and keeping build products."""
    manifest = root / ".xenio-files"
    before = manifest.read_text().splitlines() if manifest.exists() else []
    for name in set(before) - set(tree):
        (root / name).unlink(missing_ok=True)
    write_if_changed(manifest, "\n".join(sorted(tree)).encode())
    for name, data in tree.items():
        write_if_changed(root / name, data, 0o755 if data.startswith(b"#!") else 0o644)
