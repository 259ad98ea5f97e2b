"""The packages, as `make deb` builds them, and what DKMS compiles from them."""

import base64
from contextlib import closing

import pytest

from chroot import Chroot
from xenio_build import deb
from xenio_build.steps import building
from xenio_lab.debian import image


@pytest.fixture(scope="session")
def packages():
    with building():
        return deb.build()


@pytest.fixture(scope="session")
def kernel_upgrade():
    with building():
        return image.kernel_upgrade()


@pytest.fixture(scope="session")
def compiled(packages, kernel_upgrade, tmp_path_factory):
    """A tarball of what DKMS makes on the disk's root, before and after its kernel's upgrade.

    Where it is unpacked, DKMS need not compile. Under emulation that would take half an hour.
    """
    with building():
        root = image.disk_root()
    files = [*packages, *kernel_upgrade]
    with closing(Chroot(tmp_path_factory.mktemp("root"), root, files)) as system:
        for name in ("xenio", "linux"):
            said = system.succeed(f"apt-get install -y --reinstall /mnt/{name}-*.deb")
            assert "will load xenio's bridge and netback" in said
        packed = system.succeed("cd /; tar -c var/lib/dkms/xenio/[0-9]*/*/x86_64 | base64")
    tarball = tmp_path_factory.mktemp("dkms") / "compiled.tar"
    tarball.write_bytes(base64.b64decode(packed))
    return tarball
