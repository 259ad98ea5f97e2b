"""The fixes to Xen stand alone, and CONFIG_XENIO takes everything else away. No VM."""

import subprocess

import pytest

from xenio_build import xen
from xenio_build.series import apply_patches, patches_in
from xenio_build.steps import building

PATCHES = patches_in(xen.QUEUE)
FIXES = PATCHES[: PATCHES.index(xen.QUEUE / "build.patch")]


def test_each_fix_applies_alone():
    with building():
        upstream, _ = xen.upstream()
    assert FIXES
    for fix in FIXES:
        assert "xenio" not in fix.read_text().lower()
        assert apply_patches(upstream, [fix], "upstream") != upstream


def options(hypervisor):
    lines = (hypervisor.directory / "xen/.config").read_text().splitlines()
    return {line for line in lines if line.startswith("CONFIG_")}


def symbols(hypervisor):
    return subprocess.check_output(["nm", hypervisor.symbols], text=True)


@pytest.mark.full
def test_without_the_option_it_is_debians_hypervisor_with_the_fixes():
    with building():
        stock, fixed, ours = xen.build(stock=True), xen.build(hooks=False), xen.build()
    assert options(fixed) == options(stock)
    assert options(stock) - options(ours) == {"CONFIG_NR_CPUS=256"}
    assert options(ours) - options(stock) == {
        "CONFIG_NR_CPUS=1024",
        "CONFIG_XENIO=y",
        "CONFIG_XENOPROF=y",
    }
    for word in ("xenio", "xenoprof"):
        assert word in symbols(ours) and word not in symbols(fixed)
