/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Event channels, and the rings' rules for them. An event is sent only if the backend has asked
 * for one, and a wait ends early only on an event, so a wake-up that the backend loses in either
 * direction shows as a timeout. The ring's indices are atomic, which gives the barriers.
 */

#include <err.h>
#include <poll.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <unistd.h>

typedef uint16_t domid_t; /* evtchn.h uses it undeclared */
#include <xen/evtchn.h>

#include "frontend.h"

static int device = -1;

uint32_t open_port(uint32_t domid)
{
    struct ioctl_evtchn_bind_unbound_port request = { .remote_domain = domid };
    int port;

    if (device < 0)
        device = open_device("/dev/xen/evtchn");
    port = ioctl(device, IOCTL_EVTCHN_BIND_UNBOUND_PORT, &request);
    if (port < 0)
        err(1, "opening an event channel");
    return port;
}

void notify(uint32_t port)
{
    struct ioctl_evtchn_notify request = { .port = port };

    if (ioctl(device, IOCTL_EVTCHN_NOTIFY, &request))
        err(1, "notifying port %u", port);
}

void publish(struct ring *ring, uint32_t req_prod, uint32_t port)
{
    uint32_t added = req_prod - ring->req_prod;

    ring->req_prod = req_prod;
    if (req_prod - ring->req_event < added)
        notify(port);
}

static bool await_event(int milliseconds)
{
    struct pollfd wanted = { .fd = device, .events = POLLIN };
    uint32_t ports[8];
    ssize_t length;
    int ready = poll(&wanted, 1, milliseconds);

    if (!ready)
        return false;
    if (ready < 0 || (length = read(device, ports, sizeof(ports))) < 0)
        err(1, "waiting for an event");
    write_all(device, ports, length); /* unmasks them */
    return true;
}

bool await_responses(struct ring *ring, uint32_t goal, uint32_t rsp_event, int milliseconds)
{
    ring->rsp_event = rsp_event;
    while ((int32_t)(ring->rsp_prod - goal) < 0)
        if (!await_event(milliseconds))
            return false;
    return true;
}
