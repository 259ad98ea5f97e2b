"""Choosing the machine, the sources and the files to check, and merging patches."""

from pathlib import Path

import pytest

from xenio_build import apt, checks, config, host, series, xen
from xenio_build.steps import BuildError

UPSTREAM = {"a.c": b"one\ntwo\nthree\n", "old.c": b"old\n"}
EDIT = "--- a/a.c\n+++ b/a.c\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
ADD = "--- /dev/null\n+++ b/new.c\n@@ -0,0 +1 @@\n+new\n"
DELETE = "--- a/old.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"


def queue(path: Path, **patches: str) -> Path:
    (path / "series").write_text("# a comment\n\n" + "".join(f"{n} # why\n" for n in patches))
    for name, text in patches.items():
        (path / name).write_text(text)
    return path


def test_patches_edit_add_and_delete(tmp_path: Path) -> None:
    tree = series.apply_series(UPSTREAM, queue(tmp_path, edit=EDIT, add=ADD, delete=DELETE), "X")
    assert tree == {"a.c": b"one\n2\nthree\n", "new.c": b"new\n"}


def test_changed_context_names_the_patch(tmp_path: Path) -> None:
    with pytest.raises(BuildError, match="edit does not apply to Xen 9"):
        series.apply_series({"a.c": b"ONE\ntwo\nthree\n"}, queue(tmp_path, edit=EDIT), "Xen 9")


def test_an_absent_patch_is_named(tmp_path: Path) -> None:
    (queue(tmp_path, edit=EDIT) / "edit").unlink()
    with pytest.raises(BuildError, match="names edit, which does not exist"):
        series.patches_in(tmp_path)


def test_rewriting_a_tree_touches_only_what_differs(tmp_path: Path) -> None:
    series.write_tree(UPSTREAM, tmp_path)
    (tmp_path / "a.o").touch()
    inode = (tmp_path / "a.c").stat().st_ino
    series.write_tree({"a.c": UPSTREAM["a.c"]}, tmp_path)
    assert (tmp_path / "a.c").stat().st_ino == inode
    assert sorted(path.name for path in tmp_path.glob("[a-z]*")) == ["a.c", "a.o"]


@pytest.mark.parametrize(
    ("name", "version", "machine"),
    [("ubuntu", "24.04", "x86_64"), ("debian", "11", "x86_64"), ("debian", "12", "aarch64")],
)
def test_other_machines_are_refused(name: str, version: str, machine: str) -> None:
    with pytest.raises(BuildError, match=f"this is Pretty on {machine}"):
        host.check_distribution(
            {"ID": name, "VERSION_ID": version, "PRETTY_NAME": "Pretty"}, machine
        )


def test_the_default_xen_is_the_newest_listed(monkeypatch: pytest.MonkeyPatch) -> None:
    listed = ["4.20.5+9-g1-1", "4.20.5+48-g2-0+deb13u1", "4.20.4+63-g3-0+deb13u1"]
    monkeypatch.setattr(apt, "_records", lambda *_: "".join(f"Version: {v}\n" for v in listed))
    monkeypatch.delenv("XEN_VERSION", raising=False)
    assert xen.version() == listed[1]
    monkeypatch.setenv("XEN_VERSION", listed[2])
    assert xen.version() == listed[2]


def test_xen_src_must_be_a_xen_tree(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XEN_SRC", str(tmp_path))
    with pytest.raises(BuildError, match="is not a Xen tree"):
        xen.upstream()


def test_our_options_do_not_reach_xens_makefiles(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XEN_VERSION", "4.99-1")
    monkeypatch.setenv("MAKEFLAGS", "-- XEN_VERSION=4.99-1")
    assert config.option("XEN_VERSION") == "4.99-1"
    assert not {"XEN_VERSION", "MAKEFLAGS"} & set(config.tool_environment())


@pytest.mark.parametrize("own", ["bookworm", "trixie", "stable"])
def test_debian_13_comes_from_the_machines_mirrors(monkeypatch: pytest.MonkeyPatch, own) -> None:
    listing = f"file:/m {own}\nfile:/m {own}\nfile:/b {own}-backports\nfile:/u sid\n"
    monkeypatch.setattr(apt, "query", lambda _: listing)
    with pytest.raises(BuildError, match="security suite"):
        apt.mirrors()
    listing += f"file:/s {own}-security\n"
    assert [line.split("] ")[1] for line in apt.mirrors()] == [
        "file:/m trixie main",
        "file:/s trixie-security main",
    ]


def test_shell_scripts_are_known_by_their_first_line(tmp_path: Path) -> None:
    files = {
        "scripts/a": b"#!/usr/bin/env bash\n",
        "tools/lab/init": b"#!/bin/busybox sh\n",
        "scripts/python": b"#!/usr/bin/python3\n",
        "scripts/notes": b"use\n#!/bin/sh\n",
        "build/theirs": b"#!/bin/sh\n",
    }
    series.write_tree(files, tmp_path)
    assert checks.shell_scripts(tmp_path) == [Path("scripts/a"), Path("tools/lab/init")]
