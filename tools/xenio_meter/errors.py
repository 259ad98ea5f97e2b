"""The meter's one exception."""


class MeterError(Exception):
    """A failure whose message tells the user the cause."""
