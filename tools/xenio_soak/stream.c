/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One end of a verified flow. What it carries follows from its port, so the receiver knows every
 * byte that should come.
 *
 *   stream send tcp|udp|surge ADDRESS PORT     sends until it is killed; a surge is UDP, flat out
 *   stream send probe ADDRESS PORT FIRST END   sends those datagrams, each in one frame
 *   stream receive tcp|udp|surge|probe COLLECTOR PORT COLLECTOR-PORT
 *   stream collect PORT                        prints the receivers' reports
 *
 * A report is one line: the port, the bytes verified, one more than the highest datagram's
 * number, and the first fault if there has been one. It is sent every few seconds, and each
 * says all that the earlier ones did, so losing some does no harm.
 */

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PERIOD 131071 /* of the noise; a prime, so that no likely slip goes unseen */
#define LONGEST 70000
#define PHASE 32      /* writes that are sent at one pace */
#define SECONDS 2     /* between reports */

enum kind { TCP, UDP, PROBE };

static enum kind kind;
static bool surge;
static uint32_t port;
static unsigned char noise[PERIOD + LONGEST];

static uint32_t hash(uint32_t purpose, uint32_t number)
{
    uint64_t x = (uint64_t)(port << 8 | purpose) << 32 | number;

    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    return x >> 32;
}

static void make_noise(void)
{
    for (uint32_t at = 0; at < PERIOD; at += 4)
        memcpy(noise + at, &(uint32_t){ hash(0, at) }, 4);
    memcpy(noise + PERIOD, noise, LONGEST);
}

/* Half are within two bytes of a frame length at which the path changes. */
static size_t size_of(uint32_t number)
{
    static const uint32_t edges[] = { 128, 1514, 3584, 4096 };
    static const uint32_t limits[][4] = {
        [TCP] = { 100, 1500, 16000, LONGEST - 8 },
        [UDP] = { 100, 1400, 1400, 9000 },
        [PROBE] = { 100, 1400, 1400, 1400 },
    };
    uint32_t choice = hash(1, number) % 8, any = hash(2, number);

    if (choice < 4 && kind != PROBE)
        return edges[choice] - (kind == TCP ? 66 : 42) - 2 + any % 5;
    return (kind == TCP ? 1 : 8) + any % limits[kind][choice % 4];
}

static size_t make_datagram(uint32_t number, unsigned char *data)
{
    size_t size = size_of(number);

    memcpy(data, noise + hash(3, number) % PERIOD, size);
    memcpy(data, &number, sizeof(number));
    return size;
}

/*
 * Wake-ups are what an emulated host cannot afford, so there is about one write a second. A burst
 * now and then is dense enough for co-scheduling and steering.
 */
static void pace(uint32_t number)
{
    if (hash(4, number / PHASE) % 2)
        usleep(hash(5, number) % 2000000);
    else if (kind == TCP)
        usleep(10000);
}

static void set(int link, int level, int name, const void *value, socklen_t size)
{
    if (setsockopt(link, level, name, value, size))
        err(1, "setting socket option %d", name);
}

static int open_socket(bool tcp)
{
    int link = socket(AF_INET, tcp ? SOCK_STREAM : SOCK_DGRAM, 0), on = 1;
    struct timeval patience = { .tv_sec = SECONDS };

    if (link < 0)
        err(1, "socket");
    set(link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (tcp) {
        set(link, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
        /* Nothing stays behind in dom0's slabs, waiting for a guest that has gone. */
        set(link, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger));
    } else {
        /* With a checksum, a damaged datagram could be dropped before we saw it. */
        set(link, SOL_SOCKET, SO_NO_CHECK, &on, sizeof(on));
    }
    return link;
}

static struct sockaddr_in place(const char *address, uint32_t number)
{
    struct sockaddr_in where = { .sin_family = AF_INET, .sin_port = htons(number) };

    if (!inet_aton(address, &where.sin_addr))
        errx(2, "%s is not an address", address);
    return where;
}

static int open_bound(bool tcp)
{
    struct sockaddr_in here = place("0.0.0.0", port);
    int link = open_socket(tcp);

    if (bind(link, (struct sockaddr *)&here, sizeof(here)) || (tcp && listen(link, 1)))
        err(1, "listening on port %u", port);
    return link;
}

static void send_stream(struct sockaddr_in to)
{
    uint64_t sent = 0;
    int link;

    while (link = open_socket(true), connect(link, (struct sockaddr *)&to, sizeof(to))) {
        close(link);
        usleep(500000);
    }
    for (uint32_t number = 0;; number++) {
        for (uint64_t end = sent + size_of(number); sent < end;) {
            ssize_t put = send(link, noise + sent % PERIOD, end - sent, MSG_NOSIGNAL);

            if (put < 0 && errno != EINTR)
                err(1, "sending to port %u", port);
            sent += put < 0 ? 0 : put;
        }
        pace(number);
    }
}

static void send_datagrams(struct sockaddr_in to, uint32_t first, uint32_t end)
{
    static unsigned char data[LONGEST];
    int link = open_socket(false);

    for (uint32_t number = first; number < end; number++) {
        /* This fails while the vif is detached, which is a loss like any other. */
        sendto(link, data, make_datagram(number, data), 0, (struct sockaddr *)&to, sizeof(to));
        if (kind == UDP && !surge)
            pace(number);
    }
}

static struct {
    uint64_t bytes;
    uint32_t end;
    char fault[120];
} seen;

static void compare(const unsigned char *got, const unsigned char *wanted, size_t size)
{
    size_t at = 0;

    if (!memcmp(got, wanted, size)) {
        seen.bytes += size;
        return;
    }
    while (got[at] == wanted[at])
        at++;
    snprintf(seen.fault, sizeof(seen.fault), "a corrupt byte: %#04x for %#04x, at %zu of %zu read",
             got[at], wanted[at], at, size);
}

static void verify_datagram(const unsigned char *data, size_t size)
{
    static unsigned char wanted[LONGEST];
    uint32_t number;

    memcpy(&number, data, sizeof(number));
    if (size != make_datagram(number, wanted))
        snprintf(seen.fault, sizeof(seen.fault), "a corrupt datagram: number %u has %zu bytes",
                 number, size);
    else
        compare(data, wanted, size);
    if (number >= seen.end)
        seen.end = number + 1;
}

static void take(int link)
{
    static unsigned char data[LONGEST];
    ssize_t size = recv(link, data, sizeof(data), 0);

    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size < 0 || (!size && kind == TCP))
        snprintf(seen.fault, sizeof(seen.fault), "the connection broke: %s",
                 size ? strerror(errno) : "it was closed");
    else if (kind == TCP)
        compare(data, noise + seen.bytes % PERIOD, size);
    else
        verify_datagram(data, size);
}

static void receive(struct sockaddr_in collector)
{
    int bound = open_bound(kind == TCP), link = kind == TCP ? -1 : bound;
    int post = open_socket(false);
    time_t reported = 0;
    char line[200];

    for (;;) {
        if (seen.fault[0])
            sleep(1);
        else if (link < 0)
            link = accept(bound, NULL, NULL);
        else
            take(link);
        if (time(NULL) / SECONDS == reported && !seen.fault[0])
            continue;
        reported = time(NULL) / SECONDS;
        sendto(post, line, sprintf(line, "%u %lu %u %s\n", port, seen.bytes, seen.end, seen.fault),
               0, (struct sockaddr *)&collector, sizeof(collector));
    }
}

static void collect(void)
{
    int link = open_bound(false);
    char line[200];

    for (;;) {
        ssize_t size = recv(link, line, sizeof(line), 0);

        if (size > 0 && write(STDOUT_FILENO, line, size) < 0)
            err(1, "printing a report");
    }
}

int main(int count, char **words)
{
    if (count == 3 && !strcmp(words[1], "collect")) {
        port = atoi(words[2]);
        collect();
    }
    if (count < 5)
        errx(2, "too few arguments");
    surge = !strcmp(words[2], "surge");
    kind = !strcmp(words[2], "tcp") ? TCP : surge || !strcmp(words[2], "udp") ? UDP : PROBE;
    port = atoi(words[4]);
    make_noise();

    if (!strcmp(words[1], "receive") && count == 6)
        receive(place(words[3], atoi(words[5])));
    else if (strcmp(words[1], "send") || count != (kind == PROBE ? 7 : 5))
        errx(2, "these arguments mean nothing");
    else if (kind == TCP)
        send_stream(place(words[3], port));
    else if (kind == UDP)
        send_datagrams(place(words[3], port), 0, UINT32_MAX);
    else
        send_datagrams(place(words[3], port), atoi(words[5]), atoi(words[6]));
    return 0;
}
