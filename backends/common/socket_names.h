/* The addresses and states of sockets, as text. */
#pragma once

#include "util/file.h"

#define ENDPOINT_SIZE 64

/* "10.0.0.1:80" or "[::1]:80". An IPv4 address mapped into IPv6 is shown as IPv4. */
char *format_endpoint(char out[ENDPOINT_SIZE], int family, const uint32_t address[4],
                      unsigned port);
const char *tcp_state_name(unsigned state);

/* The inode in the target of a descriptor's link, "socket:[1234]". */
bool socket_link_inode(const char *target, uint64_t *inode);

struct socket_name {
    uint64_t inode;
    const char *protocol;
    const char *state; /* or NULL */
    char *addresses;   /* or NULL */
};

/* The sockets of one process's network namespace, read when first needed. */
struct socket_names {
    VECTOR(struct socket_name) all;
    bool loaded;
};

const struct socket_name *socket_name(struct socket_names *names, int process_directory,
                                      uint64_t inode);
void socket_names_free(struct socket_names *names);
