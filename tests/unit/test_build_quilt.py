"""Editing a patch queue with the real quilt. No edit may be lost."""

from pathlib import Path

import pytest

from xenio_build import quilt, series
from xenio_build.steps import BuildError


class Contributor:
    def __init__(self, home: Path) -> None:
        self.upstream = {"a.c": b"one\ntwo\n", "b.c": b"other\n"}
        self.queue = home / "patches"
        self.queue.mkdir()
        (self.queue / "series").write_text("# Hooks.\n")
        self.tree = quilt.WorkTree(quilt.HOME / "xen")

    def quilt(self, command: str) -> int:
        self.tree.prepare(self.upstream, self.queue)
        return self.tree.run(self.upstream, command.split())

    def edit(self, name: str, text: str) -> None:
        (self.tree.directory / name).write_text(text)

    def built(self) -> bytes:
        return series.apply_series(self.upstream, self.queue, "upstream")["a.c"]

    def pull(self) -> None:
        patch = self.queue / "hook.patch"
        patch.write_text(patch.read_text().replace("+hook", "+theirs"))


@pytest.fixture
def user(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Contributor:
    """Someone who has just written and refreshed hook.patch."""
    monkeypatch.setattr(quilt, "HOME", tmp_path / "build/quilt")
    user = Contributor(tmp_path)
    assert user.quilt("new hook.patch") == user.quilt("add a.c") == 0
    user.edit("a.c", "one\nhook\ntwo\n")
    assert user.quilt("refresh") == 0
    return user


def test_a_refresh_reaches_the_build(user: Contributor) -> None:
    assert user.built() == b"one\nhook\ntwo\n"
    assert (user.queue / "series").read_text() == "# Hooks.\nhook.patch\n"
    assert (user.queue / "hook.patch").read_text().startswith("--- a/a.c\n+++ b/a.c\n")


def test_edits_survive_other_commands_and_clean(user: Contributor) -> None:
    user.edit("a.c", "mine\n")
    assert user.quilt("series") == 0
    assert user.quilt("pop") != 0
    quilt.clean()
    assert user.quilt("refresh") == 0
    assert user.built() == b"mine\n"


def test_clean_removes_a_tree_with_nothing_unsaved(user: Contributor) -> None:
    quilt.clean()
    assert list(quilt.HOME.iterdir()) == []
    assert user.built() == b"one\nhook\ntwo\n"


def test_a_file_that_quilt_was_not_told_of_counts(
    user: Contributor, capsys: pytest.CaptureFixture[str]
) -> None:
    user.edit("b.c", "mine\n")
    user.quilt("refresh")
    assert "no patch holds the edits to b.c" in capsys.readouterr().err
    quilt.clean()
    assert (user.tree.directory / "b.c").read_text() == "mine\n"


def test_a_changed_patch_gives_a_new_tree(user: Contributor) -> None:
    user.pull()
    assert user.quilt("push -a") == 0
    assert (user.tree.directory / "a.c").read_text() == "one\ntheirs\ntwo\n"


@pytest.mark.parametrize("changed", ["patch", "upstream"])
def test_edits_are_kept_when_their_basis_changes(user: Contributor, changed: str) -> None:
    user.edit("a.c", "mine\n")
    if changed == "patch":
        user.pull()
    else:
        user.upstream["b.c"] = b"updated\n"
    before = user.built()
    with pytest.raises(BuildError, match="not refreshed"):
        user.quilt("refresh")
    assert user.quilt("push -a") == 0
    quilt.clean()
    [kept] = quilt.HOME.iterdir()
    assert ((kept / "a.c").read_text(), user.built()) == ("mine\n", before)


def test_a_patch_that_no_longer_applies_can_be_repaired(user: Contributor) -> None:
    user.upstream["a.c"] = b"ONE\ntwo\n"
    assert user.quilt("push") != 0
    user.quilt("push -f")
    user.edit("a.c", "ONE\nhook\ntwo\n")
    assert user.quilt("refresh") == 0
    assert user.built() == b"ONE\nhook\ntwo\n"
    assert not user.tree.has_edits()
