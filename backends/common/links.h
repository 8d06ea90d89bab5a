/* The network interfaces of one namespace, from netlink or, under --sysroot, from files. */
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
    int lower;  /* the index of its peer, or of the link that it is stacked on, or 0 */
    char name[LINK_NAME_SIZE];
    char kind[LINK_NAME_SIZE]; /* "device" for hardware, else "loopback", "bridge", "veth"... */
    char state[LINK_NAME_SIZE];
    bool leads_outside; /* its peer is in another namespace, or it is a tun device */
    bool in_total;
    int64_t mtu;
    int64_t megabits; /* its speed, or 0 */
    uint64_t counters[LINK_COUNTERS];
    struct buffer addresses;
};

typedef VECTOR(struct link) link_vector; /* by index */

/* The next two replace `links`, and mark those that count towards the total. 0 or -errno. */
int links_dump(struct nl_sock *route, link_vector *links);
/*
 * Reads proc/`process`/net/dev. With `describe`, it adds the type, state and MTU from sysfs.
 */
int links_read(const struct sysroot *root, const char *process, bool describe, link_vector *links);

int links_add_addresses(struct nl_sock *route, link_vector *links);
/* Refreshes only the counters, at a tenth of a dump's cost. */
int links_recount(struct nl_sock *route, link_vector *links);

/*
 * A packet crosses a bond, bridge, VLAN or tunnel as well as the hardware below it, so only
 * hardware counts. A container has no hardware, so there the links that lead outside count.
 */
void links_choose_total(link_vector *links);
void links_free(link_vector *links);
