"""The kernel with Linux's own checks."""

from xenio_build import linux, lockdep


def test_an_option_that_kconfig_dropped_or_changed_is_named():
    wanted = ["# A comment", "", "CONFIG_A=y", "CONFIG_B=m", "CONFIG_C=y"]
    config = ["CONFIG_A=y", "CONFIG_B=y", "# CONFIG_C is not set", "CONFIG_D=y"]
    assert lockdep.refused(wanted, config) == ["CONFIG_B=m", "CONFIG_C=y"]


def test_it_overwrites_nothing_of_debians_kernel():
    debians, ours = (kind("6.12", "r", "v") for kind in (linux.Kernel, lockdep.LockdepKernel))
    for place in ("name", "home", "root", "headers", "source", "vmlinux"):
        assert getattr(ours, place) != getattr(debians, place)
