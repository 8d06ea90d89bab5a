/* The TCP connections of a network namespace with their byte counters, and its listeners. */
#pragma once

#include "backends/common/netlink.h"
#include "util/vector.h"

struct tcp_socket {
    uint64_t cookie; /* never reused while the machine is up */
    uint64_t inode;  /* 0 until it is accepted, and after it is closed */
    uint64_t received, sent, retransmits;
    uint32_t round_trip_us;
    uint32_t least_age_ms; /* the connection is at least this old */
    uint32_t local[4], remote[4];
    uint16_t local_port, remote_port;
    uint8_t family, state;
};

typedef VECTOR(struct tcp_socket) tcp_socket_vector;

/* Appends the connections that can carry data, so none in LISTEN or TIME_WAIT. 0 or -errno. */
int dump_tcp_sockets(struct nl_sock *diag, tcp_socket_vector *sockets);

/* Whether this kernel's tcp_info ends before the byte counters. The dump then finds no socket. */
bool tcp_lacks_byte_counters(void);

/* Whether the socket's traffic stays on the namespace's loopback interface. */
bool tcp_socket_is_local(const struct tcp_socket *socket);

struct listener {
    uint64_t inode; /* first, so that listeners sort by it */
    uint32_t address[4];
    uint32_t waiting; /* connections that are not yet accepted */
    uint16_t port;
    uint8_t family;
    bool is_udp;
};

typedef VECTOR(struct listener) listener_vector;

/* Appends the TCP sockets in LISTEN, and the UDP sockets that are not connected. 0 or -errno. */
int dump_listeners(struct nl_sock *diag, listener_vector *listeners);
