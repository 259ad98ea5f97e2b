"""A fake host with a settings file, whose guests and bridges come and go."""

import errno
import itertools
from pathlib import Path

from fake_host import FakeHost, failure
from xenio.apply.keeper import Keeper

UNSET = {"cosched": "default", "steal": "default"}


class Configured(FakeHost):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.keeper, self._numbers = Keeper(self), itertools.count(10)
        self.uuids, self.xen.domain_uuid = {}, self._uuid

    def _uuid(self, domid):
        if domid not in self.uuids:
            raise failure(errno.ENOENT)
        return self.uuids[domid]

    def edit(self, text):
        Path(self.settings_file).write_text(text)

    def apply(self, text):
        self.edit(text)
        return self.succeed("apply")

    def look(self):
        """What the watcher does when it wakes."""
        self.keeper.catch_up()
        return self.capsys.readouterr()

    def start(self, name):
        domid = next(self._numbers)
        self.xen.domains[domid], self.xen.names[domid] = dict(UNSET), name
        return domid

    def stop(self, domid):
        del self.xen.domains[domid], self.xen.names[domid]

    def add_bridge(self, name):
        files = {"xenio/mode": self.bridges.default_mode(), "xenio/fast": 0, "bridge/stp_state": 0}
        self.write(files, f"class/net/{name}")

    def remove(self, path):
        """It is kept aside, since sysfs would not use its inodes again."""
        (self.sysfs / path).rename(self.sysfs / f"gone-{next(self._numbers)}")

    def state(self):
        status = self.status()
        return status["settings"], status["domains"], status["bridges"]
