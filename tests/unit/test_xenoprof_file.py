"""The profile file: what is written is read, and anything else is refused."""

import io
import random
import struct
import zlib
from collections import Counter

import pytest

from profiles import HEADER, KERNEL, LISTINGS, TOTALS, encode
from xenoprof import XenoprofError, analysis, reader, report
from xenoprof.profile import Vcpu, Writer


def read(data):
    return reader.read(io.BytesIO(data), "p")


def chunk(tag, body, owner=0):
    return tag + struct.pack("<IiI", len(body), owner, 0) + body


def with_chunk(extra):
    """A valid profile with one more chunk before its totals, and a checksum to match."""
    data = encode()[:-4]
    at = data.rindex(b"DONE")
    data = data[:at] + extra + data[at:]
    return data + struct.pack("<I", zlib.crc32(data))


def test_round_trip():
    contents = read(encode())
    assert (contents.header, contents.totals) == (HEADER, TOTALS)
    assert {key: reader.expand(each, "p") for key, each in contents.listings.items()} == LISTINGS


@pytest.mark.parametrize("seed", range(3))
def test_counts_survive_any_chunking_and_padding(seed, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 10_000)
    chance, file, expected = random.Random(seed), io.BytesIO(), Counter()
    addresses = [0, 2**64 - 1, *(chance.getrandbits(64) for _ in range(50))]
    writer = Writer(file, HEADER)
    for _ in range(300):
        domid, records = chance.choice([0, 4, 0x7FFF]), b""
        for _ in range(chance.choice([0, 1, 7, 200])):
            address, mode = chance.choice(addresses), chance.randrange(3)
            records += struct.pack("<QB", address, mode) + chance.randbytes(7)
            expected[domid, (address, mode)] += 1
        writer.samples(domid, chance.randrange(4), records)
    writer.finish(TOTALS)
    counts = read(file.getvalue()).counts
    assert {(domid, key): n for domid in counts for key, n in counts[domid].items()} == expected


def test_a_million_samples(tmp_path):
    (tmp_path / "p").write_bytes(encode((4, i % 500, KERNEL, 100) for i in range(10_000)))
    assert analysis.load(tmp_path / "p").owners()["web"] == 1_000_000


def test_truncation_at_every_byte():
    data = encode()
    for length in range(len(data)):
        with pytest.raises(XenoprofError, match="p is truncated" if length else "p is empty"):
            read(data[:length])


def test_a_flipped_bit_in_any_byte():
    chance, data = random.Random(1), encode()
    for at in range(len(data)):
        damaged = bytearray(data)
        damaged[at] ^= 1 << chance.randrange(8)
        with pytest.raises(XenoprofError, match="corrupt|truncated|not a profile|version"):
            read(damaged)


def test_unknown_chunks_are_skipped():
    assert read(with_chunk(chunk(b"NEXT", b"anything"))) == read(encode())


def test_later_symbols_replace_earlier_ones():
    contents = read(with_chunk(chunk(b"SYMS", zlib.compress(b"10 T new\n"))))
    assert reader.expand(contents.listings[0], "p") == "10 T new\n"


REFUSED = {
    "is not a profile": b"PERFILE2" + bytes(100),
    "has format version 2": b"XENOPROF\2\0\0\0",
    "something follows its end": encode() * 2,
    "a chunk has no tag": encode()[:12] + bytes(100),
    "claims a chunk of 4,294,967,295": encode()[:12] + b"SAMP" + b"\xff" * 12,
    "samples is malformed": with_chunk(chunk(b"SAMP", bytes(17))),
    "a sample has mode 3": encode([(0, 1, 3, 1)]),
    "its header cannot be read": with_chunk(chunk(b"HEAD", b"[" * 100_000)),
    "header.host is missing": with_chunk(chunk(b"HEAD", b"{}")),
    "header.rate is missing or invalid": encode(header=HEADER._replace(rate="fast")),
    "header.started": encode(header=HEADER._replace(started=float("nan"))),
    "its rate is 0": encode(header=HEADER._replace(rate=0)),
    "totals.lost": encode(totals=TOTALS._replace(lost={0: -1})),
    "symbols cannot be unpacked": with_chunk(chunk(b"SYMS", b"plain")),
    "symbols are implausibly large": with_chunk(chunk(b"SYMS", zlib.compress(bytes(20 << 20)))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message, tmp_path):
    (tmp_path / "p").write_bytes(REFUSED[message])
    with pytest.raises(XenoprofError, match=message):
        analysis.load(tmp_path / "p")


def test_vcpus_have_their_samples_and_times_if_the_profile_has_those(tmp_path):
    def rows(totals):
        (tmp_path / "p").write_bytes(encode(totals=totals))
        profile = analysis.load(tmp_path / "p")
        keys = ("domain", "vcpu", "samples", "running", "queueing", "capped")
        found = [tuple(row[key] for key in keys) for row in profile.only("web").rows("vcpu")]
        return found, " ".join(report.render(profile, "vcpu").split())

    found, text = rows(
        TOTALS._replace(vcpus=[Vcpu(4, 0, 10**7, 5 * 10**6, 0), Vcpu(4, 1, 0, 0, 0)])
    )
    assert found == [("web", 0, 32, 0.01, 0.005, 0), ("web", 1, 0, 0, 0, 0)]
    assert "20.0% 10.0% 0.0% web 0" in text and "- - - xen 0" in text
    found, text = rows(TOTALS)
    assert found == [("web", 0, 32, None, None, None)] and "has no vCPU times" in text


def test_a_guests_monotonous_names_do_not_spoil_the_profile():
    listing = f"ffffffff81000000 T {'a' * 127}\n" * 5000
    assert reader.expand(read(encode(listings={4: listing})).listings[4], "p") == listing
