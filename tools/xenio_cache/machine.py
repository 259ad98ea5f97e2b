"""A machine for the full cache model, and the file that describes it."""

from dataclasses import dataclass
from pathlib import Path

from xenio_meter import MeterError
from xenio_meter.counts import LINE_BYTES

from .conf import TOP, Conf

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "machines"
CACHE_KEYS = ("size", "ways", "cycles")
KEYS = {
    TOP: ("version",),
    "cpu": ("cores", "issue", "prefetch"),
    "l1": CACHE_KEYS,
    "l2": CACHE_KEYS,
    "llc": (*CACHE_KEYS, "cores"),
    "memory": ("cycles", "remote"),
}
# The plugin's limits. With fewer sets, its tags would be too short for a large RAM.
MAX_CORES, MAX_WAYS, MAX_DEGREE = 256, 64, 32
MIN_SETS, MAX_SETS = 8, 1 << 20
MAX_ISSUE, MAX_CYCLES = 16, 100_000


@dataclass(frozen=True)
class Cache:
    size: int
    ways: int
    cycles: int

    @property
    def sets(self) -> int:
        return self.size // (self.ways * LINE_BYTES)


@dataclass(frozen=True)
class Machine:
    name: str
    cores: int
    issue: int
    prefetch: int
    l1: Cache
    l2: Cache | None
    llc: Cache
    cores_per_llc: int
    memory_cycles: int
    remote_cycles: int

    @property
    def llcs(self) -> int:
        return self.cores // self.cores_per_llc

    @property
    def llc_of_cpu(self) -> list[int]:
        return [core // self.cores_per_llc for core in range(self.cores)]


def shipped() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.conf"))


def _cycles(conf: Conf, section: str, key: str, nearer: Cache | None) -> int:
    cycles = conf.number(section, key, 1, MAX_CYCLES)
    if nearer and cycles < nearer.cycles:
        raise conf.wrong(section, key, f"that is quicker than the level before, at {nearer.cycles}")
    return cycles


def _cache(conf: Conf, section: str, nearer: Cache | None) -> Cache:
    size, ways = conf.size(section, "size"), conf.number(section, "ways", 1, MAX_WAYS)
    cache = Cache(size, ways, _cycles(conf, section, "cycles", nearer))
    sets = size / (ways * LINE_BYTES)
    if sets != cache.sets or cache.sets.bit_count() != 1 or not MIN_SETS <= sets <= MAX_SETS:
        raise conf.wrong(
            section,
            "size",
            f"{ways} ways of {LINE_BYTES}-byte lines make {sets:.10g} sets, "
            f"which is not a power of two from {MIN_SETS} to {MAX_SETS}",
        )
    return cache


def load(name: str | Path) -> Machine:
    """A shipped machine by its name, or any by the path of its file."""
    path = SHIPPED / f"{name}.conf" if name in shipped() else Path(name)
    if not path.exists():
        raise MeterError(f"the machine {name} is not a file, nor one of {', '.join(shipped())}")
    conf = Conf(path)
    # First, since another version may well have other keys.
    if conf.number(TOP, "version", 1, 999) != FORMAT_VERSION:
        raise conf.wrong(TOP, "version", f"this meter reads version {FORMAT_VERSION}")
    conf.allow(KEYS)
    cores = conf.number("cpu", "cores", 1, MAX_CORES)
    l1 = _cache(conf, "l1", None)
    l2 = _cache(conf, "l2", l1) if "l2" in conf else None
    llc = _cache(conf, "llc", l2 or l1)
    cores_per_llc = conf.number("llc", "cores", 1, MAX_CORES)
    if cores % cores_per_llc:
        raise conf.wrong("llc", "cores", f"the machine's {cores} cores do not divide by that")
    return Machine(
        name=path.stem,
        cores=cores,
        issue=conf.number("cpu", "issue", 1, MAX_ISSUE),
        prefetch=conf.number("cpu", "prefetch", 0, MAX_DEGREE),
        l1=l1,
        l2=l2,
        llc=llc,
        cores_per_llc=cores_per_llc,
        memory_cycles=_cycles(conf, "memory", "cycles", llc),
        remote_cycles=_cycles(conf, "memory", "remote", llc),
    )
