/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FRONTEND_H
#define FRONTEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGE 4096
#define MAX_PAGES 512

/* The start of any shared ring. Only the test knows what the entries mean. */
struct ring {
    _Atomic uint32_t req_prod, req_event, rsp_prod, rsp_event;
};

/* grants.c: granted pages, addressed as one range in the order of their granting. */
void grant(uint32_t count, uint32_t domid, bool writable, uint32_t *references);
void *granted(uint32_t address, uint32_t length);

/* events.c */
uint32_t open_port(uint32_t domid);
void notify(uint32_t port);
void publish(struct ring *ring, uint32_t req_prod, uint32_t port);
bool await_responses(struct ring *ring, uint32_t goal, uint32_t rsp_event, int milliseconds);

/* xenstore.c: the answer replaces the question. Returns the answer's type. */
uint32_t ask_xenstore(uint32_t type, char body[PAGE], uint32_t *length);

/* All of these end the program if they fail. */
int open_device(const char *path);
void read_all(int fd, void *data, size_t length);
void write_all(int fd, const void *data, size_t length);

#endif
