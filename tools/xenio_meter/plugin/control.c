// SPDX-License-Identifier: GPL-2.0-only
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "arm.h"
#include "control.h"
#include "count.h"
#include "full.h"

static int listener;

/* Returns NULL, or what is wrong. */
static const char *obey(const char *command, FILE *out)
{
    if (!strcmp(command, "start\n")) {
        count_zero();
        if (full_enabled) {
            full_start();
        }
        arm_request();
    } else if (!strcmp(command, "status\n")) {
        fputs(arm_done() ? "armed\n" : "unarmed\n", out);
    } else if (!strcmp(command, "read\n")) {
        count_print(out);
    } else {
        return full_enabled ? full_command(command, out) : "unknown command";
    }
    return NULL;
}

static void execute(const char *command, FILE *out)
{
    const char *error = obey(command, out);

    if (error) {
        fprintf(out, "error: %s\n", error);
    } else {
        fputs("ok\n", out);
    }
}

/* A stream on its own copy of @fd: one stream cannot both read and write it. */
static FILE *open_stream(int fd, const char *mode)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    FILE *stream = copy < 0 ? NULL : fdopen(copy, mode);

    if (!stream && copy >= 0) {
        close(copy);
    }
    return stream;
}

static void serve(int fd)
{
    FILE *in = open_stream(fd, "r");
    FILE *out = open_stream(fd, "w");
    char command[128];

    /* QEMU's exit() would wait for ever for the lock of a stream being read. */
    while (in && out && fgets_unlocked(command, sizeof(command), in)) {
        execute(command, out);
        if (fflush(out)) {
            break;
        }
    }
    if (in) {
        fclose(in);
    }
    if (out) {
        fclose(out);
    }
}

static void *accept_clients(void *unused)
{
    (void)unused;
    for (;;) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        if (fd >= 0) {
            serve(fd);
            close(fd);
        } else if (errno != EINTR && errno != ECONNABORTED) {
            perror("meter: cannot accept a connection");
            close(listener);
            return NULL;
        }
    }
}

int control_start(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    sigset_t all, saved;
    pthread_t thread;
    int error;

    if (strlen(path) >= sizeof(address.sun_path)) {
        return ENAMETOOLONG;
    }
    strcpy(address.sun_path, path);

    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0) {
        return errno;
    }
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener, 1)) {
        error = errno;
    } else {
        /* Signals are for QEMU's own threads. */
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        error = pthread_create(&thread, NULL, accept_clients, NULL);
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    if (error) {
        close(listener);
    }
    return error;
}
