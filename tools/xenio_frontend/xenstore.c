/* SPDX-License-Identifier: GPL-2.0-only */
/* One question to xenstore, in its wire format. */

#include <err.h>
#include <string.h>

#include "frontend.h"

struct header {
    uint32_t type, request, transaction, length;
};

uint32_t ask_xenstore(uint32_t type, char body[PAGE], uint32_t *length)
{
    static int device = -1;
    struct {
        struct header header;
        char body[PAGE];
    } message = { .header = { .type = type, .length = *length } };

    if (device < 0)
        device = open_device("/dev/xen/xenbus");
    memcpy(message.body, body, *length);
    write_all(device, &message, sizeof(message.header) + *length);

    read_all(device, &message.header, sizeof(message.header));
    *length = message.header.length;
    if (*length > PAGE)
        errx(1, "xenstore answers with %u bytes", *length);
    read_all(device, body, *length);
    return message.header.type;
}
