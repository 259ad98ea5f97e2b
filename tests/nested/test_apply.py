"""The settings file reaches guests and bridges that appear later, as xenio.service runs it."""

import shlex

UUID = "3f2a9c1e-7b44-4d0a-9e55-0c6d8b1f2a77"
FILE = r"""\xef\xbb\xbfCosched-Followers = 7\r
[domain LATER]\r
  cosched = OFF \r
[bridge laterbr]\r
bridge=bypass\r
"""
FOLLOWERS = "xenhypfs cat /params/cosched-followers"
MODE = "cat /sys/class/net/laterbr/xenio/mode"
# xl unpauses the new domain last of all.
BUILT = "until xl list later | grep -q ' [r-][b-]---- '; do sleep 0.2; done"
GUEST_SET = "cosched of domain later: default -> off (line 3)"


def test_later_guests_and_bridges_and_a_reboot(host, scheduler):
    def cosched():
        return {row["domid"]: row["cosched"] for row in scheduler.domains()}

    def logged(text, times=1):
        host.wait_until(lambda: service.out.count(text) == times, 120)

    with host.start(f"printf '{FILE}' > /etc/xenio.conf; xenio apply --watch 2>&1") as service:
        logged("line 5 waits")
        assert host.succeed(FOLLOWERS).strip() == "7"
        host.succeed("xl set-parameters cosched-followers=9; ip link add laterbr type bridge")
        logged("bridge laterbr: auto -> bypass (line 5)")
        assert host.succeed(MODE).strip() == "bypass"

        # A vif's hotplug scripts would only make this slower.
        first = host.guest("later", "vif=[]").domid()
        logged(GUEST_SET)
        assert cosched()[first] == "off"
        host.succeed("xl reboot later")
        logged(GUEST_SET, times=2)
        host.succeed(BUILT)
        second = int(host.succeed("xl domid later"))
        assert second != first and cosched()[second] == "off"
        host.succeed("xl rename later other")
        logged("cosched of domain other: off -> default")
        assert cosched()[second] == "default"

        host.succeed("xl destroy other; rm /etc/xenio.conf; xenio apply")
        assert host.succeed(f"{MODE}; {FOLLOWERS}").split() == ["auto", "9"]
        assert service.running and "xenio:" not in service.out
    host.succeed("ip link del laterbr; xl set-parameters cosched-followers=1024")


def test_patterns_lists_dom0_and_a_uuid(host):
    def off():
        return {row["name"] for row in host.status()["domains"] if row["cosched"] == "off"}

    def apply(*sections):
        text = "".join(f"[domain {names}]\ncosched = {value}\n" for names, value in sections)
        host.succeed(f"printf %s {shlex.quote(text)} > /etc/xenio.conf; xenio apply")

    host.guest("shop1", "vif=[]", f'uuid="{UUID}"')
    try:
        for names, expected in (
            ("sho*", {"shop1"}),
            ("absent, shop1", {"shop1"}),
            ("dom0", {"Domain-0"}),
            (UUID.upper(), {"shop1"}),
        ):
            apply((names, "no"))
            assert off() == expected, names
        host.succeed("xl rename shop1 till; xenio apply")
        assert off() == {"till"}
        apply((UUID, "true"), ("ti*", "false"))
        assert off() == set()
        apply(("ti*", "false"))
        assert off() == {"till"}
    finally:
        host.succeed("rm -f /etc/xenio.conf; xenio apply; xl destroy till || xl destroy shop1")
