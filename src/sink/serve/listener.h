/* The listening socket of --serve. */
#pragma once

#include <netdb.h>

#include "util/buffer.h"

struct listen_address {
    const char *typed;
    struct sockaddr_storage address;
    socklen_t size;
};

/* Resolves "[ADDRESS:]PORT" to an address that this machine has. It does not take the port. */
bool listen_address_parse(struct listen_address *address, const char *typed,
                          struct buffer *problem);
/* Sets `*fd` to a listening socket, and adds its URL to `url`. */
bool listen_on(const struct listen_address *address, int *fd, struct buffer *url,
               struct buffer *problem);
