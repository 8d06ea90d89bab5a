/* The network interfaces of one namespace, from netlink or, under another root, from files. */
#pragma once

#include "backends/common/netlink.h"
#include "backends/sysroot.h"

enum link_counter {
    LINK_RECEIVED_BYTES,
    LINK_SENT_BYTES,
    LINK_RECEIVED_PACKETS,
    LINK_SENT_PACKETS,
    LINK_RECEIVE_ERRORS,
    LINK_SEND_ERRORS,
    LINK_RECEIVE_DROPS,
    LINK_SEND_DROPS,
    LINK_COUNTERS,
};

#define LINK_NAME_SIZE 32

struct link {
    int index;
    int master; /* the index of the bond, bridge or device it belongs to, or 0 */
    char name[LINK_NAME_SIZE];
    char kind[LINK_NAME_SIZE]; /* "device" for hardware, else "loopback", "bridge", "veth"... */
    char state[LINK_NAME_SIZE];
    bool leads_outside; /* its other end is in another namespace, or in a program */
    bool in_total;
    int64_t mtu;
    int64_t megabits; /* its speed, or 0 */
    uint64_t counters[LINK_COUNTERS];
    struct buffer addresses;
};

typedef VECTOR(struct link) link_vector; /* by index */

/* Each of these replaces the links, and marks those that count towards the total. */
int links_dump(struct nl_sock *route, link_vector *links);
/*
 * `process` is a directory of the root's proc/ whose net/dev to read; sysfs is used if `describe`.
 */
int links_read(const struct sysroot *root, const char *process, bool describe, link_vector *links);

int links_add_addresses(struct nl_sock *route, link_vector *links);
/* Refreshes only the counters, at a tenth of a dump's cost. */
int links_recount(struct nl_sock *route, link_vector *links);

/*
 * A packet crosses a bond, bridge, VLAN or tunnel as well as the hardware below it, so only
 * hardware counts. A container has none; there, the links that lead out of it count.
 */
void links_choose_total(link_vector *links);
void links_free(link_vector *links);
