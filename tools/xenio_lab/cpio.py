"""Initial RAM disks."""

import stat
from pathlib import PurePosixPath


class Archive:
    """A cpio archive in the `newc` format. Parent directories come by themselves."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[int, bytes]] = {}

    def __contains__(self, path: str) -> bool:
        return path.lstrip("/") in self._entries

    def _add(self, path: str, mode: int, data: bytes = b"") -> None:
        name = PurePosixPath(path.lstrip("/"))
        for parent in reversed(name.parents[:-1]):
            self._entries.setdefault(str(parent), (stat.S_IFDIR | 0o755, b""))
        self._entries[str(name)] = (mode, data)

    def directories(self, *paths: str) -> None:
        for path in paths:
            self._add(path, stat.S_IFDIR | 0o755)

    def file(self, path: str, data: bytes) -> None:
        runnable = data.startswith((b"#!", b"\x7fELF"))
        self._add(path, stat.S_IFREG | (0o755 if runnable else 0o644), data)

    def symlink(self, path: str, target: str) -> None:
        self._add(path, stat.S_IFLNK | 0o777, target.encode())

    def __bytes__(self) -> bytes:
        parts = []
        entries = [*self._entries.items(), ("TRAILER!!!", (0, b""))]
        for inode, (path, (mode, data)) in enumerate(entries, 1):
            name = path.encode() + b"\0"
            fields = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
            header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
            parts += [header, bytes(-len(header) % 4), data, bytes(-len(data) % 4)]
        return b"".join(parts)
