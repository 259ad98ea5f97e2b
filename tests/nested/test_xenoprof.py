"""xenoprof sees Xen, dom0 and guests by name, with no counters and no agent."""

import json
import subprocess

import pytest

from profiling import FILE, RECORD, copy_kallsyms, interrupt, record, recording, symbols
from xenio_build import linux
from xenio_lab import hotplug
from xenoprof import reader, symbolfile
from xenoprof.profile import KERNEL_MODE
from xenoprof.symbols import SymbolTable

READ_RANDOM = "echo reading; dd if=/dev/urandom of=/dev/null bs=1M"
# A PV domain's way into Xen and back, on which interrupts are off throughout.
MASKED = ("restore_all_guest", "iret_exit_to_guest")
TEXT = 0xFFFFFFFF81000000
LONE_CPU = {"llcs": 1, "cores": 1, "dom0_vcpus": 1}


def assert_found_spinning(host, spinner, path=None):
    path = path or copy_kallsyms(host, spinner)
    with spinner.start(READ_RANDOM) as job:
        host.wait_until(lambda: job.out)
        profile = record(host, f"--duration 3 --symbols {spinner.name}={path}")
    found = symbols(profile, spinner.name)
    assert next(iter(found)) == "chacha_permute", found
    assert found["chacha_permute"] > 100
    return path


def test_a_stream_is_seen_in_xen_dom0_and_the_guest(host, guest):
    web = guest("pv")
    with host.outside.stream_to(web):
        profile = record(host, "-- sleep 4")
    header, totals = profile.header, profile.totals
    print(host.succeed(f"xenoprof report $OUT/{FILE} --by component"))

    # The emulated CPU has counters by its model number, and they stand still.
    assert header.source == "timer"
    assert all(profile.owners()[owner] > 30 for owner in ("xen", "dom0", "pv"))
    assert any(name in symbols(profile, "xen") for name in MASKED)
    assert any(site.domain == "xen" for site in profile.sites), "no work in the idle domain"
    assert "xen_netback" in {site.module for site in profile.sites if site.owner == "dom0"}
    assert "xen_netfront" in {site.module for site in profile.sites if site.owner == "pv"}
    assert profile.packets > 100

    # Every tick of every CPU is accounted for.
    assert totals.idle > 100 and not totals.lost
    due = profile.samples + totals.idle + totals.others + totals.missed
    assert due == pytest.approx(header.cpus * header.rate * totals.seconds, rel=0.2)


def test_a_pv_guest_is_found_spinning_and_other_symbols_are_refused(host, guest):
    path = assert_found_spinning(host, guest("pv"))

    # A later build, in which one function half way through has grown.
    grow = (
        "import sys\nfor n, line in enumerate(sys.stdin):"
        "print(f'{int(line[:16], 16) + 48 * (n > 20000):016x}{line[16:]}', end='')"
    )
    host.succeed(f'python3 -Sc "{grow}" <{path} >/tmp/other')
    refusal = host.fail(f"{RECORD} --symbols pv=/tmp/other -- true")
    assert "/tmp/other is not of the kernel that pv runs" in refusal


def test_a_pvh_guests_symbols_are_found_as_its_kallsyms_has_them(host, guest):
    web = guest("pvh", 'type="pvh"')
    with host.outside.stream_to(web):
        found = record(host, "--duration 3")
    with (host.out / FILE).open("rb") as file:
        contents = reader.read(file, FILE)
    listings = reader.expand(contents.listings[web.domid()], FILE)
    host.succeed(f"cp {copy_kallsyms(host, web)} $OUT/kallsyms")
    own = host.out / "kallsyms"
    tables = SymbolTable(listings, "found"), SymbolTable(own.read_text(), "its own")
    addresses = [a for a, mode in contents.counts[web.domid()] if mode == KERNEL_MODE]
    assert len(addresses) > 100 and not found.without_symbols
    assert [tables[0].find(each) for each in addresses] == [
        tables[1].find(each) for each in addresses
    ]


@pytest.mark.parametrize("kind", ["pv", "pvh", pytest.param("hvm", marks=pytest.mark.full)])
def test_little_of_a_streams_time_is_other(host, guest, kind):
    web = guest(kind, *[f'type="{kind}"'] * (kind != "pv"))
    for name, options in (("in", ""), ("out", "-R")):
        with host.outside.stream_to(web, options):
            profile = record(host, f"--duration 4 --domain {kind}")
        (host.out / FILE).rename(host.out / f"{kind}-{name}.data")
        shares = {row["component"]: row["share"] for row in profile.rows("component")}
        print(name, {component: f"{share:.1%}" for component, share in shares.items()})
        assert shares["other"] < 0.15 and shares["frontend"]
        assert kind == "pv" or all(
            shares[each] for each in ("exits", "page walks", "event injection")
        )


def test_guests_that_were_not_chosen_are_only_counted(host, guest):
    with guest("pv").start(READ_RANDOM) as job:
        host.wait_until(lambda: job.out)
        profile = record(host, "--duration 2 --domain dom0 --rate 500")
    assert set(profile.owners()) == {"xen", "dom0"}
    assert profile.totals.others > 100


@pytest.mark.full
def test_a_system_map_serves_an_hvm_guest_that_kaslr_has_moved(host, guest):
    hvm = guest("hvm", 'type="hvm"')
    text = "grep -m1 ' _stext$' /proc/kallsyms"
    assert hvm.succeed(text) != host.succeed(text)
    host.succeed("grep -vF [ /proc/kallsyms >/tmp/System.map")
    assert_found_spinning(host, hvm, "/tmp/System.map")


@pytest.mark.full
def test_an_elf_file_is_known_by_its_build_id(host, guest):
    # Debian's vmlinux is stripped, so it is given the few symbols that matter.
    wanted = "_stext|_etext|__start_notes|__stop_notes"
    lines = host.succeed(f"grep -E -A1 ' ({wanted}|chacha_permute)$' /proc/kallsyms | grep ^f")
    added = [
        f"--add-symbol={name}=.text:{int(address, 16) - TEXT},global,function"
        for address, _, name in map(str.split, lines.splitlines())
    ]
    vmlinux = host.out / "vmlinux"
    original = linux.fetch(host.options.kernel).vmlinux
    subprocess.run(["objcopy", *added, original, vmlinux], check=True)
    assert_found_spinning(host, guest("pv"), "$OUT/vmlinux")

    build_id = symbolfile.load(vmlinux).build_id
    vmlinux.write_bytes(vmlinux.read_bytes().replace(build_id, build_id[::-1]))
    assert "build IDs differ" in host.fail(f"{RECORD} --symbols pv=$OUT/vmlinux -- true")
    vmlinux.unlink()


@pytest.mark.full
def test_a_stalled_recorder_counts_what_it_lost(host, guest):
    with guest("pv").start(READ_RANDOM), recording(host, "--rate 5000") as (job, pid):
        host.succeed(f"kill -STOP {pid}; sleep 10; kill -CONT {pid}; sleep 3")
        assert job.running, job.wait()
        interrupt(host, job, pid)
    report = json.loads(host.succeed(f"xenoprof report $OUT/{FILE} --json"))
    assert report["lost_by_domain"]["pv"] > 0


@pytest.mark.full
def test_cpus_come_and_go_meanwhile(host):
    with recording(host) as (job, pid):
        for _ in range(3):
            host.succeed(hotplug.offline([3, 1, 2]))
            host.succeed(hotplug.online([1, 2, 3]))
        before = host.status()["counters"]["prof_due"]
        host.succeed("sleep 5")
        assert host.status()["counters"]["prof_due"] - before > 3.5 * 5000
        interrupt(host, job, pid)


@pytest.mark.full
@pytest.mark.parametrize("host", [LONE_CPU], ids=["one-cpu"], indirect=True)
def test_on_other_hosts(host, guest):
    assert_found_spinning(host, guest("pv"))
    assert_found_spinning(host, guest("pvh", 'type="pvh"'))


@pytest.mark.full
@pytest.mark.parametrize("host", [{"host": "chiplet", "sched": "credit"}], indirect=True)
def test_on_an_intel_cpu_with_xpti(host, guest):
    assert_found_spinning(host, guest("pv"))
