/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The guest's half of the test frontend. It obeys commands from standard input and answers on
 * standard output. It knows nothing of networking; remote.py is the other end.
 *
 * A command is five 32-bit words: the operation and its arguments.
 */

#include <err.h>
#include <stdio.h>

#include "frontend.h"

enum operation {
    GRANT,    /* count, domid, writable                   -> a reference for each page */
    PORT,     /* domid                                    -> port */
    WRITE,    /* address, length; then the bytes */
    READ,     /* address, length                          -> the bytes */
    NOTIFY,   /* port, times */
    PUBLISH,  /* ring, req_prod, port */
    AWAIT,    /* ring, goal, rsp_event, milliseconds      -> in time, rsp_prod */
    XENSTORE, /* type, length; then the bytes             -> type, length, the bytes */
    FLUSH,    /* sends the answers so far */
};

static void take(void *data, size_t length)
{
    if (fread(data, 1, length, stdin) != length)
        errx(1, "a command was cut short");
}

static void answer(const void *data, size_t length)
{
    if (fwrite(data, 1, length, stdout) != length)
        err(1, "answering");
}

static void answer_word(uint32_t word)
{
    answer(&word, sizeof(word));
}

static struct ring *ring_at(uint32_t address)
{
    return granted(address, sizeof(struct ring));
}

static void relay_to_xenstore(uint32_t type, uint32_t length)
{
    char body[PAGE];

    if (length > sizeof(body))
        errx(1, "%u bytes are too many for xenstore", length);
    take(body, length);
    answer_word(ask_xenstore(type, body, &length));
    answer_word(length);
    answer(body, length);
}

static void obey(enum operation operation, const uint32_t argument[4])
{
    uint32_t references[MAX_PAGES];

    switch (operation) {
    case GRANT:
        grant(argument[0], argument[1], argument[2], references);
        answer(references, argument[0] * sizeof(*references));
        break;
    case PORT:
        answer_word(open_port(argument[0]));
        break;
    case WRITE:
        take(granted(argument[0], argument[1]), argument[1]);
        break;
    case READ:
        answer(granted(argument[0], argument[1]), argument[1]);
        break;
    case NOTIFY:
        for (uint32_t sent = 0; sent < argument[1]; sent++)
            notify(argument[0]);
        break;
    case PUBLISH:
        publish(ring_at(argument[0]), argument[1], argument[2]);
        break;
    case AWAIT:
        answer_word(await_responses(ring_at(argument[0]), argument[1], argument[2], argument[3]));
        answer_word(ring_at(argument[0])->rsp_prod);
        break;
    case XENSTORE:
        relay_to_xenstore(argument[0], argument[1]);
        break;
    case FLUSH:
        if (fflush(stdout))
            err(1, "answering");
        break;
    default:
        errx(1, "there is no operation %u", operation);
    }
}

int main(void)
{
    static char answers[1 << 16];
    uint32_t command[5];

    setvbuf(stdout, answers, _IOFBF, sizeof(answers));
    while (fread(command, sizeof(command), 1, stdin))
        obey(command[0], command + 1);
    return 0;
}
