"""What has been applied since boot. `xenio apply` and the watcher share it, under a lock."""

import json
from typing import NamedTuple

from .. import XenioError, files
from ..host import Host
from .file import File, Setting

FORMAT = 1


class Claim(NamedTuple):
    value: str
    """What the file gave a target."""
    before: str


def _path(host: Host) -> str:
    return f"{host.locks}/applied.json"


class Memory(NamedTuple):
    file: File
    """The last that was accepted, however it has been edited since."""
    claims: dict[str, Claim]
    """By the target's id."""

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT, **self.file._asdict(), "claims": self.claims})

    @staticmethod
    def load(host: Host) -> "Memory":
        try:
            with open(_path(host), "rb") as file:
                saved = json.load(file)
            if saved["version"] != FORMAT:
                raise ValueError(f"it has version {saved['version']}")
            return Memory(
                File(saved["path"], [Setting(*each) for each in saved["settings"]]),
                {target: Claim(*each) for target, each in saved["claims"].items()},
            )
        except FileNotFoundError:
            return Memory(File(host.settings_file, []), {})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise XenioError(
                f"cannot read {_path(host)} ({error}); remove it, run `xenio apply`, and look in "
                "`xenio status` for settings that the file no longer has"
            ) from error


def save(host: Host, text: str) -> None:
    path = _path(host)
    try:
        files.replace(path, text.encode())
    except OSError as error:
        raise XenioError(f"cannot write {path}: {error.strerror}") from error
