"""The agent in a guest."""

from .mailbox import DOWN, UP, Mailbox
from .runner import Runner
from .switch import Switch
from .xenstore import Xenstore


def main() -> None:
    store = Xenstore()
    mailbox = Mailbox(store, DOWN, UP)
    switch = Switch(lambda _: runner)
    runner: Runner = Runner(switch.deliver)
    store.watch(mailbox.inbox, "mail")
    while store.wait():
        mailbox.collect(switch)
