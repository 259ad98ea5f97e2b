/* SPDX-License-Identifier: GPL-2.0-only */
/* File operations that succeed or end the program. */

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "frontend.h"

int open_device(const char *path)
{
    int fd = open(path, O_RDWR);

    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

void read_all(int fd, void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = read(fd, (char *)data + done, length - done);

        if (got < 0)
            err(1, "reading descriptor %d", fd);
        if (!got)
            errx(1, "descriptor %d has ended", fd);
        done += got;
    }
}

void write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t put = write(fd, (const char *)data + done, length - done);

        if (put < 0)
            err(1, "writing descriptor %d", fd);
        done += put;
    }
}
