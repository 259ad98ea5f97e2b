"""The lab's iperf3 serves clients that come at once or in a row, and stops at its limit."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from xenio_build import programs
from xenio_build.steps import building


@pytest.fixture(scope="module")
def client():
    with building():
        iperf3 = programs.iperf3()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])

    def command(*options):
        return [iperf3, "-c", "127.0.0.1", "-p", port, *options]

    serve = [iperf3, "-s", "-B", "127.0.0.1", "-p", port, "--forceflush", "-i", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        server.stdout.readline()
        with ThreadPoolExecutor(1) as drain:
            drain.submit(server.stdout.read)
            yield command
            server.kill()


def run(command):
    report = json.loads(subprocess.check_output([*command, "-J"], timeout=60))
    assert "error" not in report
    return report


@pytest.mark.parametrize("options", ["", "-R", "-N", "-u -b 0 -l 1000"])
def test_clients_in_a_row(client, options):
    for _ in range(50):
        run(client("-n", "16K", "-l", "1K", *options.split()))


def test_the_next_client_waits_for_its_turn(client):
    slow = client("-t", "1", "-b", "1M", "-i", "0.1", "--forceflush")
    with subprocess.Popen(slow, stdout=subprocess.PIPE) as first:
        assert any(b"bits/sec" in line for line in first.stdout)
        run(client("-n", "1M"))
        assert b"iperf Done" in first.stdout.read()


@pytest.mark.parametrize("options", ["-n 1M", "-n 1M -R", "-k 8"])
def test_a_limit_ends_the_test_with_no_timer(client, options):
    report = run(client("-i", "0", *options.split()))
    assert report["end"]["sum_sent"]["bytes"] >= 1 << 20
