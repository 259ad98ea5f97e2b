"""`xenio metrics`, as Prometheus's own parser reads it."""

import errno
import os
import socket
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from fake_host import AWKWARD_NAME, FakeHost, failure
from xenio import XenioError
from xenio.metrics import families, outlets
from xenio.text import printable


@pytest.fixture
def host(tmp_path, capsys):
    host = FakeHost(tmp_path, capsys)
    host.plug("vif3.0", "vif-3-0", 7)
    host.plug("wan", "vif-3-1", 8)
    return host


def samples(text):
    """By name and label values, in the order of the labels' names."""
    found = [
        (
            (each.name.removeprefix("xenio_"), *(v for _, v in sorted(each.labels.items()))),
            each.value,
        )
        for family in text_string_to_metric_families(text)
        for each in family.samples
    ]
    assert len(dict(found)) == len(found)
    return dict(found)


def test_guests_counters_come_first_and_in_their_direction(host):
    host.count(
        "wan", tx_packets=1, tx_bytes=2, rx_packets=3, rx_bytes=4, tx_dropped=5, rx_dropped=6
    )
    found = samples(host.succeed("metrics"))
    assert [(name, found[name, "web", vif]) for name, _, vif in list(found)[:10] if vif == "1"] == [
        ("guest_network_receive_packets_total", 1),
        ("guest_network_receive_bytes_total", 2),
        ("guest_network_transmit_packets_total", 3),
        ("guest_network_transmit_bytes_total", 4),
        ("guest_network_drops_total", 11),
    ]


def test_the_causes_add_up_to_the_drops(host):
    host.drop("wan", qdisc=(1, 20), ring=(300, 0), novel=(0, 4000))
    host.count("wan", tx_dropped=100, rx_dropped=200)
    found = samples(host.succeed("metrics"))
    causes = {key[1:3]: n for key, n in found.items() if "drops_by_cause_total" in key[0]}
    assert found["guest_network_drops_by_cause_total", "qdisc", "transmit", "web", "1"] == 20
    assert (causes["ring", "receive"], causes["mtu", "receive"]) == (300, 0)
    assert found["guest_network_drops_total", "web", "1"] == sum(causes.values()) == 4321


def test_the_rest_of_the_host(host):
    expected = {
        ("guest_network_info", "wan", "web", "1"): 1,
        ("netback_events_total", "web", "tx_copied", "0"): 12,
        ("bridge_fast_frames_total", "br0"): 90,
        ("bridge_slow_frames_total", "br1", "flood"): 3,
        ("bridge_info", "br0", "auto"): 1,
        ("vcpu_borrowed_total", "Domain-0", "0"): 70,
        ("vcpu_paired", "web", "0"): 1,
        ("vcpu_cpu", "web", "0"): 4,
        ("pairs",): 1,
        ("xen_events_total", "refused_affinity"): 7,
        ("llc_cpus", "0"): 3,
        ("domain_id", "web"): 3,
        ("setting_info", "fast-rdtsc", "off"): 1,
        ("missing_parts",): 0,
    }
    assert expected.items() <= samples(host.succeed("metrics")).items()


def test_a_guests_series_outlive_its_reboot(host):
    def series():
        return [key for key in samples(host.succeed("metrics")) if "guest_network_rec" in key[0]]

    before = series()
    host.xen.names[4] = host.xen.names.pop(3)
    assert series() == []
    for number, device in enumerate(("vif3.0", "wan")):
        host.unplug(device)
        host.plug(f"vif4.{number}", f"vif-4-{number}", 20 + number)
    assert series() == before != []


def test_debians_modules_still_give_guests_counters(host):
    host.load_debians_bridge()
    host.load_debians_netback()
    found = samples(host.succeed("metrics"))
    assert (found["guest_network_drops_total", "web", "0"], found["missing_parts",]) == (0, 2)
    assert not [key for key in found if key[0].startswith(("bridge", "netback"))]
    assert not [key for key in found if "cause" in key[0]]


def test_a_name_is_only_a_labels_text(host):
    host.xen.names[3] = AWKWARD_NAME
    text = host.succeed("metrics")
    assert text.replace("\n", "").isprintable()
    assert samples(text)["domain_id", printable(AWKWARD_NAME)] == 3


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("a#1\n\\n", min_size=1, max_size=3), max_size=6))
@example(["a", "a", "a#1"])
@example(["\n", "\\n"])
def test_no_two_domains_share_a_label(names):
    assert len(set(families._labels(dict(enumerate(names))).values())) == len(names)


def test_a_textfile_is_replaced_whole_and_anyone_may_read_it(host, tmp_path_factory):
    file = tmp_path_factory.mktemp("textfiles") / "xenio.prom"
    file.write_text("old")
    with file.open() as reader:
        assert host.succeed(f"metrics --textfile {file}") == ""
        assert reader.read() == "old"
    assert file.read_text() == host.succeed("metrics")
    assert (file.stat().st_mode & 0o777, list(file.parent.iterdir())) == (0o644, [file])


def test_a_failed_write_leaves_the_old_file_alone(host, tmp_path_factory, monkeypatch):
    def refuse(*_):
        raise failure(errno.ENOSPC)

    file = tmp_path_factory.mktemp("textfiles") / "xenio.prom"
    file.write_text("old")
    assert "not a regular file" in host.fail(f"metrics --textfile {file.parent}")
    assert "No such file" in host.fail(f"metrics --textfile {file.parent}/absent/x.prom")
    monkeypatch.setattr(os, "replace", refuse)
    assert f"cannot write {file}: No space" in host.fail(f"metrics --textfile {file}")
    assert (file.read_text(), list(file.parent.iterdir())) == ("old", [file])


def test_the_server_is_on_loopback_and_reads_afresh(host):
    def read():
        if host.hypfs_error:
            raise XenioError("Xen has gone")
        return families.exposition(host)

    def get(path):
        with closing(HTTPConnection(*server.server_address, timeout=60)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    with outlets.Server(0, read) as server, socket.create_connection(server.server_address):
        # That client never speaks, and must hold up no other.
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            address, port = server.server_address
            assert address == "127.0.0.1"
            assert "Address already in use" in host.fail(f"metrics --serve {port}")
            assert get("/")[0] == 404
            host.hypfs_error = failure(errno.EIO)
            assert get("/metrics")[0] == 500
            host.hypfs_error = None
            host.count("wan", tx_packets=9)
            assert get("/metrics") == (200, host.succeed("metrics"))
        finally:
            server.shutdown()


def test_the_missing_library_is_named(host, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    assert "install python3-prometheus-client" in host.fail("metrics")
