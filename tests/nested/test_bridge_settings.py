"""The bridge's mode file and module parameter, and the life of its state."""

import shlex
import shutil

import pytest

from bridging import Bridge, Network, batch
from xenio_build import linux, modules
from xenio_lab import Host, Options

PARAMETER = "/sys/module/bridge/parameters/xenio_mode"


@pytest.fixture
def net(host):
    with Network(host) as network:
        yield network


class TestSettings:
    def test_bad_modes_are_refused(self, host):
        bridge = Bridge(host, "xenbr0")
        for file in (f"{bridge.files}/mode", PARAMETER):
            for word in ("", "on", "1", "AUTO", "of", "offf", " off", "off auto", "x" * 5000):
                assert "Invalid argument" in host.fail(f"echo '{word}' > {file}")
            assert host.succeed(f"cat {file}") == "auto\n"
        assert "Permission denied" in host.fail(f"echo 0 > {bridge.files}/fast")

    def test_bypass_is_for_one_bridge_and_never_the_default(self, host):
        assert "Invalid argument" in host.fail(f"echo bypass > {PARAMETER}")
        assert host.succeed(f"cat {PARAMETER}") == "auto\n"

        host.succeed("brctl addbr br-new")
        Bridge(host, "br-new").set_mode("bypass")
        modes = Bridge(host, "br-new").mode(), Bridge(host, "xenbr0").mode()
        host.succeed("brctl delbr br-new")
        assert modes == ("bypass", "auto")

    def test_changing_the_mode_needs_cap_net_admin(self, host):
        bridge = Bridge(host, "xenbr0")
        write = shlex.quote(f"echo off > {bridge.files}/mode")
        error = host.fail(f"setpriv --bounding-set -net_admin bash -c {write}")
        assert "Operation not permitted" in error
        assert bridge.mode() == "auto"

    def test_the_module_parameter_applies_to_new_bridges_alone(self, host):
        host.succeed(f"echo off > {PARAMETER}; brctl addbr br-new; echo auto > {PARAMETER}")
        modes = Bridge(host, "br-new").mode(), Bridge(host, "xenbr0").mode()
        host.succeed("brctl delbr br-new")
        assert modes == ("off", "auto")

    @pytest.mark.full
    def test_a_bridge_keeps_its_mode_through_a_rename_and_a_refused_move(self, net):
        net.set_mode("off")
        net.host.fail(f"ip link set {net.name} netns alice")
        net.host.succeed(f"ip link set {net.name} down; ip link set {net.name} name br-new")
        mode = Bridge(net.host, "br-new").mode()
        net.host.succeed("ip link del br-new")
        assert mode == "off"

    @pytest.mark.full
    def test_bridges_that_fail_or_die_with_their_namespace_leave_no_table_behind(self, host):
        def slab_kib():
            return int(host.succeed("grep SUnreclaim /proc/meminfo").split()[1])

        # A table is 32 KiB, so either kind of leak would be 1,600 KiB.
        refused = batch(["link add type bridge group_fwd_mask 2"] * 50, "-force")
        accepted = batch(["link add type bridge"] * 50)
        script = f"! {refused} 2>/dev/null && {accepted} && grep SUnreclaim /proc/meminfo"
        before = slab_kib()
        peak = int(host.succeed(f"unshare --net bash -c {shlex.quote(script)}").split()[1])
        assert peak > before + 1600
        host.wait_until(lambda: slab_kib() < before + 1200)


@pytest.mark.full
def test_under_stock_xen_the_fast_path_is_off_unless_asked_for():
    with Host(Options(stock=True)) as host:
        for module in modules.build(linux.fetch(host.options.kernel)):
            shutil.copy(module, host.out)
        for argument, mode in (("", "off"), ("xenio_mode=auto", "auto")):
            host.succeed(f"rmmod bridge; insmod $OUT/bridge.ko {argument}; brctl addbr br-new")
            assert Bridge(host, "br-new").mode() == mode
        assert not host.logs.faults()
