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

/* How a link leaves its namespace without hardware. Each kind can carry the kinds before it. */
enum link_exit {
    EXIT_NONE,
    EXIT_TUNNEL, /* tun, WireGuard or PPP */
    EXIT_TAP,    /* as in a rootless container */
    EXIT_PEER,   /* its other end, or the link below it, is in another namespace */
};

#define LINK_NAME_SIZE 32

struct link {
    int index;
    int master; /* the index of the bond, bridge or device it belongs to, or 0 */
    int lower;  /* the index of its peer, or of the link that it is stacked on, or 0 */
    char name[LINK_NAME_SIZE];
    char kind[LINK_NAME_SIZE]; /* "device" for hardware, else "loopback", "bridge", "veth"... */
    char state[LINK_NAME_SIZE];
    enum link_exit exit;
    int other_namespace; /* with EXIT_PEER, this namespace's id for that one */
    bool in_total;
    int64_t mtu;
    int64_t megabits; /* its speed, or 0 */
    uint64_t counters[LINK_COUNTERS];
    struct buffer addresses;
};

typedef VECTOR(struct link) link_vector; /* by index */

/* The next two replace `links`. 0 or -errno. */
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
 * hardware counts. Without hardware, the outermost kind of exit counts, so a VPN's traffic counts
 * once too. In what is known to be a container, links to peers count beside any hardware.
 */
void links_choose_total(link_vector *links, bool is_container);
void links_free(link_vector *links);
