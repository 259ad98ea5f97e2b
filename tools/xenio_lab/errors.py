"""What can go wrong in the lab."""

from collections.abc import Iterator
from contextlib import contextmanager

from xenio_build.steps import BuildError
from xenio_meter import MeterError


class LabError(Exception):
    """The lab could not do what was asked. The message says why."""


class DeadlineError(LabError):
    """Something took longer than it was given."""


class CommandError(LabError):
    """A command's status was not the one expected."""


@contextmanager
def as_lab_error() -> Iterator[None]:
    """The lab's callers see one kind of failure, whichever tool failed beneath it."""
    try:
        yield
    except (BuildError, MeterError) as error:
        raise LabError(str(error)) from None
