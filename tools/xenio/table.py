"""The text in which the hypervisor reports: tab-separated tables, and lists of CPUs."""

Value = int | str | None
Row = dict[str, Value]


def parse_value(text: str) -> Value:
    if text == "-":
        return None
    return int(text) if text.isascii() and text.removeprefix("-").isdigit() else text


def parse_table(text: str, required: str) -> list[Row]:
    """Rows by column name. `required` lists the columns that must be there."""
    header, *lines = text.rstrip("\n").split("\n")
    names = header.split("\t")
    if absent := [name for name in required.split() if name not in names]:
        raise ValueError(f"it has no column {absent[0]}")
    rows = []
    for line in lines:
        cells = line.split("\t")
        if len(cells) != len(names):
            raise ValueError(f"a row has {len(cells)} cells for {len(names)} columns")
        rows.append(dict(zip(names, map(parse_value, cells), strict=True)))
    return rows


def parse_cpus(value: Value) -> list[int]:
    cpus: list[int] = []
    for part in [] if value is None else str(value).split(","):
        first, _, last = part.partition("-")
        cpus += range(int(first), int(last or first) + 1)
    return cpus


def format_cpus(cpus: list[int]) -> str:
    present = set(cpus)
    firsts = [cpu for cpu in cpus if cpu - 1 not in present]
    lasts = [cpu for cpu in cpus if cpu + 1 not in present]
    ranges = zip(firsts, lasts, strict=True)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in ranges) or "-"
