"""Which Xen `make deb` accepts, and the versions of its packages."""

import itertools

import pytest

from xenio_build import apt, deb, xen
from xenio_build.steps import BuildError

OLD, NEW = "4.20.2+7-g1badcf5035-1", "4.20.5+48-g22126b6311-0+deb13u1"


@pytest.mark.parametrize("listed", [[OLD, NEW], [NEW, OLD]])
def test_an_old_xen_is_refused_with_the_way_to_the_newest(listed):
    with pytest.raises(BuildError) as refusal:
        deb.refuse_old_xen(OLD, listed, allowed=False)
    assert f"Debian's {NEW}" in str(refusal.value)
    assert "Leave out XEN_VERSION=" in str(refusal.value)


def test_the_lab_may_have_it_and_is_warned(capsys):
    deb.refuse_old_xen(OLD, [OLD, NEW], allowed=True)
    assert "may lack security fixes" in capsys.readouterr().err


@pytest.mark.parametrize("version", [NEW, "4.20.10-1"])
def test_a_current_xen_passes_in_silence(version, capsys):
    deb.refuse_old_xen(version, [OLD, NEW], allowed=False)
    assert capsys.readouterr().err == ""


def test_with_nothing_to_compare_it_is_refused():
    with pytest.raises(BuildError, match="lists no source"):
        deb.refuse_old_xen(NEW, [], allowed=False)


def test_the_override_must_be_0_or_1(monkeypatch):
    monkeypatch.setenv("ALLOW_OLD_XEN", "no")
    with pytest.raises(BuildError, match="must be 0 or 1"):
        deb.check_xen()


@pytest.mark.parametrize(
    ("extra", "release"), [(".5", "4.20.5"), (".6-pre", "4.20.5"), ("-unstable", "4.20.0")]
)
def test_a_trees_version_is_the_last_release_that_it_holds(extra, release):
    makefile = (
        "export XEN_VERSION       = 4\nexport XEN_SUBVERSION    = 20\n"
        f"export XEN_EXTRAVERSION ?= {extra}$(XEN_VENDORVERSION)\n"
    )
    assert xen.last_release(makefile) == release


def test_a_rebuild_on_anything_newer_is_an_upgrade():
    xens = [OLD, f"{OLD}+deb13u1", "4.20.2+100-g0000000aaa-1", "4.20.3", "4.20.3-1", NEW]
    builds = itertools.product(["0.1.0", "0.2.0"], ["202612260000", "202701010000"], xens)
    versions = [deb.package_version(*build) for build in builds]
    assert [pair for pair in itertools.pairwise(versions) if not apt.is_older(*pair)] == []
