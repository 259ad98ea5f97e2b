"""What the commands ask of the kernel grows by a few files for each guest, and no faster."""

import os
import time

import pytest

from large_host import LargeHost


@pytest.mark.parametrize(
    ("command", "most"),
    [
        ("status", 2),
        ("metrics", 13),
        ("top --count 1 --interval 0.01", 28),
        ("why g7 --duration 0.1", 6),
    ],
)
def test_calls_for_each_guest(tmp_path, capsys, monkeypatch, command, most):
    def calls(guests):
        host, made = LargeHost(tmp_path / str(guests), capsys, guests), []

        def counted(function):
            return lambda *arguments: made.append(arguments) or function(*arguments)

        with monkeypatch.context() as patch:
            for name in ("open", "readlink", "listdir"):
                patch.setattr(os, name, counted(getattr(os, name)))
            patch.setattr(time, "sleep", lambda _: host.tables and host.advance())
            assert "g7" in host.succeed(command)
        return len(made)

    assert calls(60) - calls(10) <= 50 * most
