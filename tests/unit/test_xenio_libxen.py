"""The ctypes bindings, against a C library with the signatures of Xen's."""

import errno
import subprocess

import pytest

from xenio.libxen import Hypfs, Xenstore, map_xen_frames

# Handles are full-width pointers, so a binding that truncates one crashes or fails.
SOURCE = r"""
#include <errno.h>
#include <stdio.h>
#include <string.h>

static char logger, stored[64] = "on";

void *xtl_createlogger_stdiostream(FILE *file, int level, unsigned flags)
{
    return file == stderr ? &logger : NULL;
}

void *xenhypfs_open(void *given, unsigned flags)
{
    errno = EINVAL;
    return given == &logger ? stored : NULL;
}

char *xenhypfs_read(char *handle, const char *path)
{
    errno = ENOENT;
    return strcmp(path, "/leaf") ? NULL : strdup(handle);
}

int xenhypfs_write(char *handle, const char *path, const char *value)
{
    errno = ERANGE;
    return strlen(value) < sizeof(stored) ? !strcpy(handle, value) : -1;
}

void *xenforeignmemory_open(void *given, unsigned flags)
{
    return given;
}

void *xenforeignmemory_map(void *handle, unsigned domid, int prot, size_t count,
                           const unsigned long *frames, int *errors)
{
    static char pages[2][4096] = { "one", "two" };

    errno = EINVAL;
    if (handle != &logger || domid != 0x7ff2 || prot != 1 || errors)
        return NULL;
    return count == 2 && frames[1] == (1UL << 32) + 1 ? pages : NULL;
}

void *xs_open(unsigned long flags)
{
    return "web\xff";
}

void *xs_read(char *handle, unsigned transaction, const char *path, unsigned *length)
{
    errno = ENOENT;
    *length = strlen(handle);
    if (!strcmp(path, "/local/domain/3/vm"))
        return strdup("/vm/its-uuid");
    return transaction || strcmp(path, "/local/domain/3/name") ? NULL : strdup(handle);
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory: pytest.TempPathFactory) -> str:
    path = str(tmp_path_factory.mktemp("libxen") / "libfake.so")
    command = ["gcc", "-Wall", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return path


def test_hypfs_reads_back_what_was_written(library: str) -> None:
    hypfs = Hypfs(library)
    hypfs.write("/leaf", "off")
    assert hypfs.read("/leaf") == "off"


def test_hypfs_errors_carry_errno(library: str) -> None:
    with pytest.raises(FileNotFoundError):
        Hypfs(library).read("/other")
    with pytest.raises(OSError) as caught:
        Hypfs(library).write("/leaf", "9" * 100)
    assert caught.value.errno == errno.ERANGE


def test_frames_are_mapped_whole_and_read_only(library: str) -> None:
    pages = map_xen_frames(1 << 32, 2, library)
    assert (len(pages), bytes(pages[4096:4099]), pages.readonly) == (8192, b"two", True)
    with pytest.raises(OSError, match="Invalid argument"):
        map_xen_frames(0, 2, library)


def test_an_absent_library_has_no_errno(library: str) -> None:
    with pytest.raises(OSError) as caught:
        Hypfs(library + ".absent")
    assert caught.value.errno is None


def test_domain_names_need_not_be_utf8(library: str) -> None:
    assert Xenstore(library).domain_name(3) == "web\N{REPLACEMENT CHARACTER}"
    with pytest.raises(FileNotFoundError):
        Xenstore(library).domain_name(4)


def test_a_uuid_comes_from_the_domains_vm_path(library: str) -> None:
    assert Xenstore(library).domain_uuid(3) == "its-uuid"
    with pytest.raises(FileNotFoundError):
        Xenstore(library).domain_uuid(0)
