"""What can go wrong in the lab."""


class LabError(Exception):
    """The lab could not do what was asked. The message says why."""


class DeadlineError(LabError):
    """Something took longer than it was given."""


class CommandError(LabError):
    """A command's status was not the one expected."""
