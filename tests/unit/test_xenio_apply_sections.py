"""Sections for several guests or bridges, for dom0, and for a UUID."""

import errno

import pytest

from configured_host import Configured
from fake_host import failure
from xenio.__main__ import run

UUID = "3f2a9c1e-7b44-4d0a-9e55-0c6d8b1f2a77"


@pytest.fixture
def host(tmp_path, capsys):
    """It has Domain-0, web, web2 and db."""
    host = Configured(tmp_path, capsys)
    host.start("web2")
    host.uuids[host.start("db")] = UUID
    return host


def having(host, value="off", key="cosched"):
    return {name for domid, name in host.xen.names.items() if host.xen.domains[domid][key] == value}


def warned(host, text, *options):
    host.edit(text)
    assert run(["apply", *options], host) == 0
    return host.capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("web*", "web web2"),
        ("WEB?", "web2"),
        ("*", "web web2 db"),
        ("d*", "db"),
        ("web, db", "web db"),
        ("web,DB,", "web db"),
        ("\"web\" , 'db'", "web db"),
        ("0, w*2, gone", "Domain-0 web2"),
        ("dom0", "Domain-0"),
        ("Domain0", "Domain-0"),
        ("00000000-0000-0000-0000-000000000000", "Domain-0"),
        (UUID, "db"),
        (f"{{{UUID}}}", "db"),
        ('"a{1,2}", db', "db"),
        (UUID.upper().replace("-", ""), "db"),
        (f"web, {UUID}", "web db"),
    ],
)
def test_what_a_header_fits(host, names, expected):
    before = host.state()
    host.apply(f"[domain {names}]\ncosched = no")
    assert having(host) == set(expected.split())
    host.apply("")
    assert host.state() == before


@pytest.mark.parametrize("order", [1, -1])
def test_the_narrowest_section_wins_and_the_next_takes_over(host, order):
    ladder = [("db", "on"), ("db, other", "off"), ("d?", "on"), ("*", "off")]
    while ladder:
        host.apply("".join(f"[domain {n}]\ncosched = {v}\n" for n, v in ladder[::order]))
        assert "db" in having(host, ladder.pop(0)[1])


def test_each_key_is_decided_by_itself(host):
    host.apply("[domain web]\ncosched = default\n[domain web*]\ncosched = off\nsteal = off")
    assert (having(host), having(host, key="steal")) == ({"web2"}, {"web", "web2"})


@pytest.mark.parametrize(
    ("first", "second", "loser", "value"),
    [("db, a", "b, db", 2, "off"), ("d*", "*b", 2, "off"), ("db", UUID, 4, "on")],
)
def test_a_tie_is_reported(host, first, second, loser, value):
    said = warned(host, f"[domain {first}]\ncosched = on\n[domain {second}]\ncosched = off")
    assert f"line {loser} is not applied to db" in said and "db" in having(host, value)


def test_later_guests_migration_and_renaming(host):
    said = host.apply("[domain *-eu, mail]\ncosched = off")
    assert "no domain fits *-eu" in said and "no domain is named mail" in said
    domid = host.start("shop-eu--incoming")
    host.start("mail--incoming")
    for name, expected in (
        ("shop-eu--incoming", "off"),
        ("shop-eu", "off"),
        ("shop-us", "default"),
        ("shop-eu--migratedaway", "off"),
    ):
        host.xen.names[domid] = name
        assert host.look().err == ""
        assert name in having(host, expected) and "mail--incoming" in having(host)


def test_a_uuid_follows_its_guest_and_not_the_name(host):
    host.apply(f"[domain {UUID}]\ncosched = off")
    [domid] = host.uuids
    host.xen.names[domid] = "renamed"
    host.start("db")
    host.look()
    assert having(host) == {"renamed"}
    host.stop(domid)
    assert "only if its config has uuid=" in host.succeed("apply")
    host.uuids[host.start("back--incoming")] = UUID
    host.look()
    assert having(host) == {"back--incoming"}


def test_a_uuid_that_cannot_be_read(host):
    def refuse(_):
        raise failure(errno.EACCES)

    host.xen.domain_uuid = refuse
    host.edit(f"[domain {UUID}]\ncosched = off")
    assert "cannot read guests' UUIDs from xenstore: Permission denied" in host.fail("apply")


@pytest.mark.parametrize("name", ["web*", "web, db", "dom0", UUID, "3, 4", "web{1,2}", "w{1..3}"])
def test_a_guest_that_is_really_named_so_keeps_its_section(host, name):
    host.start(name)
    assert "quote the name" in warned(host, f"[domain {name}]\ncosched = off")
    assert having(host) == {name}
    host.apply(f'[domain "{name}"]\ncosched = off')
    assert having(host) == {name}


@pytest.mark.parametrize("name", ["a [b]", "42", "it's", " web "])
def test_a_name_that_needs_its_quotes(host, name):
    host.start(name)
    host.apply(f'[domain "{name}"]\ncosched = off\n[domain "{name}", db]\nsteal = off')
    assert (having(host), having(host, key="steal")) == ({name}, {name, "db"})


@pytest.mark.parametrize("names", ["web db", "web; db", "web|db", "^web.*$", '"web*"', '"dom0"'])
def test_another_syntax_is_reported_and_not_guessed(host, names):
    said = warned(host, f"steer = off\n[domain {names}]\ncosched = off")
    assert "line 3 waits" in said and "put commas between names" in said
    assert (having(host), host.netback.setting("steer")) == (set(), "off")


def test_a_pattern_says_why_it_leaves_dom0_out(host):
    assert "fits guests only" in host.apply("[domain Domain-*]\ncosched = off")


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("[domain 3, 4]\ncosched = off", "to 3: a guest's id changes"),
        ("[domain web{1,2}]\ncosched = off", "braces are not expanded"),
        ("[domain web[12]]\ncosched = off", "to web[12]: the only wildcards are * and ?"),
        ("[domain x, web[1,2]*] # [y]\ncosched = off", "to web[1,2]*: the only wildcards"),
        ("[domain web[[:digit:]]]\ncosched = off", "the only wildcards"),
        ("[bridge br[01]]\nbridge = off", "the only wildcards"),
        ("[bridge br0 br1]\nbridge = bypass", "put commas between names"),
        ("[bridge ../eth0]\nbridge = off", "Linux allows no bridge"),
        ("[bridge sixteen-letters-]\nbridge = off", "Linux allows no bridge"),
        ("[domain web{1..3}]\ncosched = off", "braces are not expanded"),
        ("[domain ${GUEST}]\ncosched = off", "braces are not expanded"),
        ("[domain web{1,web2]\ncosched = off", "braces are not expanded"),
        ("[bridge br{0..1}]\nbridge = off", "braces are not expanded"),
        ("[domain ,]\ncosched = off", "it lists no name"),
        ("[bridge br*]\nbridge = bypass", "to br*: bypass skips the firewall"),
        ("[bridge br9, a/b]\nbridge = off", "Linux allows no bridge"),
    ],
)
def test_what_cannot_be_honoured_is_reported_and_the_rest_applies(host, section, cause):
    for options in (["--check"], []):
        said = warned(host, f"{section}\n[domain db]\ncosched = off", *options)
        assert "xenio.conf: line 2 is not applied" in said and cause in said
    assert (having(host), host.modes()) == ({"db"}, ["auto"] * 3)


def test_lists_and_patterns_of_bridges(host):
    host.apply("[bridge br*]\nbridge = false\n[bridge br1, long-name-for-1]\nbridge = bypass")
    host.add_bridge("br2")
    host.look()
    assert host.modes() == ["auto", "off", "bypass", "off"]
    tie = "[bridge br0, br1]\nbridge = auto\n[bridge br1, br2]\nbridge = bypass"
    assert "line 4 is not applied to br1" in warned(host, tie)
    assert host.modes() == ["auto", "auto", "auto", "bypass"]


def refuse_cosched(host, name):
    [domid] = (domid for domid, each in host.xen.names.items() if each == name)
    host.xen.refusals["cosched-dom", f"{domid}:on"] = failure(errno.EOPNOTSUPP)


@pytest.mark.parametrize(
    ("names", "refused", "others"),
    [
        ("web*", "web2", "web"),
        ("*", "web", "web2 db"),
        ("web2, db", "web2", "db"),
        (UUID, "db", ""),
        ("dom0", "Domain-0", ""),
    ],
)
def test_a_refusal_is_skipped_unless_the_header_is_that_name(host, names, refused, others):
    refuse_cosched(host, refused)
    text = f"steer = off\n[domain {names}]\ncosched = on\n[domain {refused}]\nsteal = off"
    [said] = warned(host, text).splitlines()
    assert "line 3: Xen refused" in said and f"skipping cosched of domain {refused}" in said
    assert (having(host, "on"), having(host, key="steal")) == (set(others.split()), {refused})
    assert host.netback.setting("steer") == "off"
    host.xen.refusals.clear()
    host.look()
    assert refused in having(host, "on")
    host.apply("")
    assert having(host, "on") == set()


def test_a_patterns_refusal_leaves_a_later_guest_its_own_section(host):
    host.apply("[domain m*]\ncosched = on\n[domain mail]\nsteal = off")
    host.start("mail")
    refuse_cosched(host, "mail")
    assert "line 2: Xen refused" in host.look().err
    assert having(host, key="steal") == {"mail"}


def test_a_refusal_by_name_keeps_patterns_from_applying(host):
    before = host.state()
    refuse_cosched(host, "db")
    host.edit("[domain web*]\ncosched = off\n[domain db]\ncosched = on")
    assert "line 4: Xen refused" in host.fail("apply")
    assert host.state() == before
