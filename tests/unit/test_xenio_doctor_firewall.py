"""`xenio doctor` notes a filter at work, and reports rules that get no traffic."""

import shutil

import pytest

from fake_host import AWKWARD_NAME
from rulesets import DOCKER, match, nft_listing
from test_xenio_doctor import Patient
from xenio.__main__ import run
from xenio.text import printable

CALL_IPTABLES = "proc/sys/net/bridge/bridge-nf-call-iptables"
FORGED = {"match": {"op": "!=", "left": {"payload": {"field": "saddr"}}, "right": "192.0.2.9"}}
FROM_WEB = "-m physdev --physdev-in vif3.0"
OPENED = "-A FORWARD -i br0 -o br0 -j ACCEPT"


class Firewalled(Patient):
    def nft(self, *arguments, **options):
        self.load("nf_tables")
        self.answers["nft"] = nft_listing(*arguments, **options)

    def iptables(self, saved):
        self.start_docker()
        self.answers["iptables-nft-save"] = saved
        self.answers["nft"] = '{"nftables": []}'

    def unload_br_netfilter(self):
        shutil.rmtree(self.sysfs / "module/br_netfilter")

    def problems(self):
        return [each for each in self.findings() if each["level"] == "problem"]

    def skipped(self):
        """The text and the commands of the only problem."""
        [problem] = self.problems()
        assert problem["id"] == "firewall-skipped"
        return problem["text"], [fix["command"] for fix in problem["fixes"]]


@pytest.fixture
def host(tmp_path, capsys, monkeypatch):
    return Firewalled(tmp_path, capsys).answering(monkeypatch)


def forgeries(port):
    return [match("meta", "iifname", port), FORGED, {"drop": None}]


def legacy_ebtables(host):
    host.load("ebtable_filter")
    host.answers["ebtables-legacy -t filter -L"] = (
        "Bridge table: filter\n\nBridge chain: INPUT, entries: 0, policy: ACCEPT\n\n"
        "Bridge chain: FORWARD, entries: 1, policy: ACCEPT\n"
        "-p IPv4 -i vif3.0 --logical-in ! br1 --ip-src ! 192.0.2.9 -j DROP \n"
    )


PHYSDEV = {
    "allow-list": f":FORWARD DROP\n-A FORWARD -s 192.0.2.9 {FROM_WEB} -j ACCEPT",
    "deny-list": f":FORWARD ACCEPT\n-A FORWARD ! -s 192.0.2.9 {FROM_WEB} -j DROP",
    "own-chain": f":FORWARD ACCEPT\n-A FORWARD {FROM_WEB} -j w\n-A w -s 192.0.2.9 -j RETURN\n"
    "-A w -j DROP",
    "raw": f"*raw\n:PREROUTING ACCEPT\n-A PREROUTING ! -s 192.0.2.9 {FROM_WEB} -j DROP\n*filter",
    "isolation": ":FORWARD ACCEPT\n-A FORWARD -i br0 -o br0 -j DROP",
    "jump": ":FORWARD ACCEPT\n-A FORWARD -i br0 -o br0 -j s\n-A s ! -s 10.0.0.0/24 -j DROP",
    "a-side-each": ":FORWARD ACCEPT\n-A FORWARD -i br0 -j s\n-A s -o br0 -g t\n-A t -p tcp -j DROP",
    "addresses": ":FORWARD DROP\n-A FORWARD -s 192.0.2.9 -i br0 -o br0 -j ACCEPT",
    "address-first": ":FORWARD DROP\n-A FORWARD -s 192.0.2.9 -j s\n-A s -i br0 -o br0 -j ACCEPT",
    "returns": ":FORWARD ACCEPT\n-A FORWARD -j s\n-A s -s 192.0.2.9 -i br0 -o br0 -j RETURN\n"
    "-A s -j DROP",
    "log": ":FORWARD ACCEPT\n-A FORWARD -i br0 -o br0 -j LOG",
}
FILTERS = {name: lambda host, text=text: host.iptables(text) for name, text in PHYSDEV.items()} | {
    "nft": lambda host: host.nft("bridge", "accept", forgeries("vif3.0"), hook="prerouting"),
    "nft-allow-list": lambda host: host.nft("bridge", "drop", [FORGED, {"accept": None}]),
    "accounting": lambda host: host.nft("bridge", "accept", [{"counter": None}]),
    "ebtables": legacy_ebtables,
}


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_at_work_is_a_note_with_its_cost_and_no_command(host, name):
    FILTERS[name](host)
    findings = host.findings()
    assert {(each["level"], len(each["fixes"])) for each in findings} == {("note", 0)}
    assert any("every frame on br0 takes the slow path" in each["text"] for each in findings)


@pytest.mark.parametrize(
    ("name", "offered"), [("deny-list", True), ("ebtables", True), ("nft", True), ("log", False)]
)
def test_rules_against_spoofing_are_offered_the_lock(host, name, offered):
    FILTERS[name](host)
    assert ("script=vif-locked" in host.succeed("doctor")) == offered


@pytest.mark.parametrize("name", FILTERS)
def test_under_bypass_it_is_the_problem(host, name):
    FILTERS[name](host)
    host.succeed("set bridge=bypass --bridge br0")
    text, [command] = host.skipped()
    assert "br0 is in bypass" in text and "'s chain " in text
    host.cure(command)
    assert host.problems() == []


@pytest.mark.parametrize("name", PHYSDEV)
def test_rules_for_bridged_frames_need_br_netfilter(host, name):
    host.iptables(PHYSDEV[name])
    host.write({CALL_IPTABLES: 0})
    assert host.skipped()[1] == ["sysctl -w net.bridge.bridge-nf-call-iptables=1"]
    host.unload_br_netfilter()
    assert host.skipped()[1] == ["modprobe br_netfilter"]


@pytest.mark.parametrize(
    "rules",
    [
        f":FORWARD DROP{DOCKER}",
        f":FORWARD DROP{DOCKER}{OPENED}",
        f":FORWARD ACCEPT\n-A FORWARD {FROM_WEB} -j ACCEPT",
        ":FORWARD ACCEPT\n-A FORWARD -i br1 -p tcp -j DROP",
        ":INPUT DROP\n-A INPUT -p tcp -j DROP",
        "*nat\n:POSTROUTING ACCEPT\n-A POSTROUTING -s 172.17.0.0/16 -j MASQUERADE",
    ],
)
def test_rules_with_no_work_on_a_bridge_do_not_miss_its_frames(host, rules):
    host.iptables(rules)
    host.succeed("set bridge=bypass --bridge br0")
    assert host.levels() == ["note bypass"]
    host.succeed("set bridge=auto")
    host.unload_br_netfilter()
    assert host.findings() == []


def test_nft_rules_from_a_bridge_to_itself_need_br_netfilter(host):
    across = [match("meta", "iifname", "br0"), match("meta", "oifname", "br0")]
    host.nft("inet", "drop", [*across, FORGED, {"accept": None}])
    assert host.skipped()[1] == ["modprobe br_netfilter"]


@pytest.mark.parametrize(
    "rules",
    [
        ":FORWARD ACCEPT\n-A FORWARD -i br0 ! -s 10.0.0.0/24 -j DROP",
        ":FORWARD ACCEPT\n-A FORWARD -i br0 -j s\n-A s -i br0 -p tcp -j DROP",
        ":FORWARD ACCEPT\n-A FORWARD ! -s 10.0.0.0/24 -j DROP",
        ":FORWARD DROP\n-A FORWARD -s 192.0.2.9 -o br0 -j ACCEPT",
        f":FORWARD DROP\n-A FORWARD -m state --state INVALID -j DROP\n{OPENED}",
        "*nat\n:PREROUTING ACCEPT\n-A PREROUTING -i br0 -p tcp -j REDIRECT --to-ports 3128",
    ],
)
def test_a_rule_that_may_be_for_routed_traffic_is_no_problem_and_keeps_br_netfilter(host, rules):
    host.iptables(rules)
    host.write({CALL_IPTABLES: 0})
    assert (host.levels(), host.commands()) == (["note br-netfilter"], [])
    host.unload_br_netfilter()
    assert host.findings() == []


def test_a_bridge_in_bypass_is_checked_before_it_has_a_guest(host):
    host.nft("bridge", "accept", forgeries("vif*"))
    host.succeed("set bridge=bypass --bridge br1")
    assert host.skipped()[1] == ["xenio set bridge=auto --bridge=br1"]


@pytest.mark.parametrize(
    ("base", "own", "problems"),
    [("ACCEPT", "DROP", 1), ("ACCEPT", "RETURN", 0), ("DROP", "RETURN", 1), ("DROP", "ACCEPT", 0)],
)
def test_an_ebtables_chains_policy_is_its_last_rule(host, base, own, problems):
    host.load("ebtable_filter")
    port = "-i vif3.0 " * (base == "ACCEPT")
    host.answers["ebtables-legacy -t filter -L"] = (
        f"Bridge chain: FORWARD, entries: 1, policy: {base}\n{port}-j g1\n\n"
        f"Bridge chain: g1, entries: 1, policy: {own}\n"
        f"-s 0:16:3e:0:0:1 -j {'RETURN' if port else 'ACCEPT'} \n"
    )
    host.succeed("set bridge=bypass --bridge br0")
    assert [each["id"] for each in host.problems()] == ["firewall-skipped"] * problems


def test_a_dormant_table(host):
    host.nft("bridge", "accept", forgeries("vif3.0"), flags=["dormant"])
    assert host.skipped()[1] == ["nft add table bridge t"]
    host.nft("bridge", "accept", flags=["dormant"])
    assert host.findings() == []


def test_an_ip_rule_that_takes_a_port_for_an_interface(host):
    host.nft("inet", "accept", forgeries("vif*"))
    assert "rules for vif3.0 that never match" in host.skipped()[0]
    host.plug("vif4.0", "vif-4-0", 8)
    (host.sysfs / "class/net/br0/lower_vif4.0").unlink()
    assert host.findings() == [], "the rule is for the routed guest"


def test_rules_that_a_guest_left_behind_when_it_rebooted(host):
    host.nft("bridge", "accept", forgeries("vif2.0"))
    assert "rules for vif2.0, now gone, and none that names vif3.0" in host.skipped()[0]
    host.nft("bridge", "accept", forgeries("vif2.0"), forgeries("vif3.0"))
    assert host.problems() == []


def test_docker_cuts_guests_off_and_keeps_its_br_netfilter(host):
    host.start_docker()
    assert host.levels() == ["problem firewall-drops", "note br-netfilter"]
    assert (host.commands(0), host.commands(1)) == ([f"iptables-nft {OPENED}"], [])
    assert "weakens the firewall" in host.findings()[0]["fixes"][0]["caution"]
    host.answers["iptables-nft-save"] += OPENED
    assert host.levels() == ["note br-netfilter"]


def test_a_policy_that_waits_for_guests_rules_is_left_alone(host):
    host.iptables(":FORWARD DROP")
    host.unplug("vif3.0")
    assert host.levels() == ["note br-netfilter", "note firewall-drops"]
    assert host.commands(1) == []


def test_no_rule_is_offered_ahead_of_a_filter(host):
    host.iptables(f"{PHYSDEV['deny-list']}\n-A FORWARD -j REJECT")
    assert (host.levels()[0], host.commands()) == ("problem firewall-drops", [])


def test_br_netfilter_is_a_problem_only_if_no_rule_can_need_it(host):
    host.iptables(":FORWARD ACCEPT\n:INPUT DROP\n-A INPUT -p tcp -j ACCEPT")
    assert (host.levels(), host.commands()) == (["problem br-netfilter"], ["rmmod br_netfilter"])
    del host.answers["nft"]
    assert host.levels() == ["note br-netfilter", "note unchecked"]
    host.nft("arp", "drop")
    assert host.levels() == ["note br-netfilter"]
    host.nft("bridge", "accept", forgeries("vif3.0"))
    assert host.levels() == ["note br-netfilter", "note bridge-filter"]


def test_a_policy_matters_only_where_it_sees_bridged_frames(host):
    host.start_docker()
    host.write({CALL_IPTABLES: 0})
    assert host.levels() == ["problem br-netfilter"]
    host.write({"class/net/br0/bridge/nf_call_iptables": 1})
    assert host.levels() == ["problem firewall-drops", "note br-netfilter"]


def test_legacy_iptables_is_asked_only_once_it_has_a_table(host):
    host.load("br_netfilter")
    host.write({"proc/sys/net/bridge/bridge-nf-call-ip6tables": 1})
    host.answers["ip6tables-legacy-save"] = "*mangle\n:FORWARD ACCEPT [0:0]\n-A FORWARD -j REJECT"
    assert host.levels() == ["problem br-netfilter"]
    host.write({"proc/net/ip6_tables_names": "mangle"})
    assert host.commands() == ["ip6tables-legacy -t mangle -I FORWARD -i br0 -o br0 -j ACCEPT"]


@pytest.mark.parametrize(
    ("listing", "command"),
    [
        (
            nft_listing("inet", "drop"),
            """nft 'add rule inet t c iifname "br0" oifname "br0" accept'""",
        ),
        (
            nft_listing("bridge", "accept", [{"drop": None}], hook="prerouting"),
            """nft 'insert rule bridge t c meta ibrname "br0" accept'""",
        ),
        (
            nft_listing("bridge", "drop", table="filter", chain="FORWARD"),
            "ebtables-nft -t filter -A FORWARD --logical-out br0 -j ACCEPT",
        ),
        (
            nft_listing("ip", "drop", [{"return": None}]),
            """nft 'insert rule ip t c iifname "br0" oifname "br0" accept'""",
        ),
    ],
    ids=["inet", "bridge", "ebtables", "return"],
)
def test_the_cure_is_in_the_chains_own_language(host, listing, command):
    host.start_docker()
    del host.answers["iptables-nft-save"]
    host.answers["nft"] = listing
    [wall] = (each for each in host.problems() if each["id"] == "firewall-drops")
    assert [fix["command"] for fix in wall["fixes"]] == [command]


def test_a_bridge_filter_is_a_problem_only_if_it_filters_nothing(host):
    host.nft("bridge", "accept")
    assert host.levels() == ["problem bridge-filter"]
    assert host.commands() == ["nft delete table bridge t"]
    host.nft("bridge", "drop", hook="input")
    assert host.findings() == []


def test_a_missing_program_is_named_and_the_rest_is_checked(host):
    host.start_docker()
    del host.answers["nft"]
    levels = host.levels("--ignore", "br-netfilter")
    assert levels == ["problem firewall-drops", "note unchecked"]
    assert "firewall: nft is not installed" in host.findings()[-1]["text"]


def test_names_stay_text_and_commands_are_quoted(host):
    host.xen.names[3] = AWKWARD_NAME
    host.pin(["0 / all"], ["3 / all"])
    (host.sysfs / "class/net/br0").rename(host.sysfs / "class/net/$(b)\x1b")
    host.nft("bridge", "drop")
    assert run(["doctor"], host) == 1
    text = host.capsys.readouterr().out
    assert text.replace("\n", "").isprintable() and printable(AWKWARD_NAME) in text
    assert host.commands() == []
    host.bridges.set_mode("$(b)\x1b", "bypass")
    assert host.commands() == [r"xenio set bridge=auto $'\x2d\x2dbridge\x3d\x24\x28b\x29\x1b'"]
