"""Upstream's files, our patches and our files, merged into a tree to build in."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from .config import tool_environment
from .steps import BuildError, digest, write_if_changed

Tree = dict[str, bytes]
"""File contents by relative path."""


def read_tree(
    root: Path, prefix: str = "", skip: Callable[[str], bool] = lambda _: False
) -> Tree:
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


def patches_in(queue: Path) -> list[Path]:
    lines = (queue / "series").read_text(encoding="utf-8-sig").splitlines()
    patches = [queue / words[0] for line in lines if (words := line.partition("#")[0].split())]
    for patch in patches:
        if not patch.is_file():
            raise BuildError(f"{queue / 'series'} names {patch.name}, which does not exist")
    return patches


def apply_series(upstream: Tree, queue: Path, what: str) -> Tree:
    """`upstream` with the queue's patches applied. Context must match exactly."""
    tree = dict(upstream)
    for patch in patches_in(queue):
        touched = re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.MULTILINE)
        with tempfile.TemporaryDirectory() as scratch:
            for name in set(touched) & set(tree):
                write_if_changed(Path(scratch, name), tree[name])
            result = subprocess.run(
                ["patch", "-p1", "--fuzz=0", "--force", "--reject-file=-", "-i", patch],
                cwd=scratch,
                env=tool_environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            if result.returncode:
                detail = "".join(f"\n  {line}" for line in result.stdout.splitlines())
                raise BuildError(
                    f"{patch} does not apply to {what}:{detail}\n"
                    "docs/building.md shows how to refresh a patch"
                )
            tree.update({name: Path(scratch, name).read_bytes() for name in touched})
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
