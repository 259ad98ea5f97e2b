"""`make docs`."""

from xenio_build.config import ROOT
from xenio_build.steps import write_if_changed

from . import reference

if __name__ == "__main__":
    for name, text in reference.pages().items():
        write_if_changed(ROOT / "docs/reference" / name, text.encode())
