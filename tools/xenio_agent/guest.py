"""The agent in a guest."""

from . import port
from .mailbox import DOWN, UP, Mailbox
from .runner import Runner
from .switch import Switch
from .xenstore import Xenstore


def _serve_xenstore(switch: Switch) -> None:
    store = Xenstore()
    mailbox = Mailbox(store, DOWN, UP)
    store.watch(mailbox.inbox, "mail")
    while store.wait():
        mailbox.collect(switch)


def main() -> None:
    switch = Switch(lambda _: runner)
    runner: Runner = Runner(switch.deliver)
    if port.under_xen():
        _serve_xenstore(switch)
    else:
        switch.serve(*port.connect(), "the host")
