#include "backends/common/links.h"

#include <arpa/inet.h>
#include <errno.h>
#include <limits.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>

#include "util/parse.h"

#define DUMP_TRIES 4 /* a dump is interrupted when a link or an address comes or goes */

void links_free(link_vector *links)
{
    vector_each(link, links)
        buffer_free(&link->addresses);
    vector_free(links);
}

/* A partition of an InfiniBand port has counters of its own, which the port's leave out. */
static bool is_hardware(const struct link *link)
{
    return link && (equals(link->kind, "device") || equals(link->kind, "ipoib"));
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
    while (*prefixes && !starts_with(name, *prefixes))
        prefixes++;
    return *prefixes;
}

/*
 * A container that runs containers has a link to each of them, and their traffic also crosses its
 * own way out. That way out came first, so its other end is in the namespace with the lowest id.
 */
static bool leads_to_nested_container(const struct link *link, int first_namespace)
{
    static const char *const prefixes[] = {"veth", "cali", "lxc", "eni", NULL};
    return link->other_namespace > first_namespace &&
           (link->master || starts_with_any(link->name, prefixes));
}

void links_choose_total(link_vector *links, bool is_container)
{
    bool any_hardware = false;
    enum link_exit best = EXIT_NONE;
    int first_namespace = INT_MAX;
    vector_each(link, links) {
        /*
         * In a cloud VM, a paravirtual device can be the master of a passed-through card. The
         * master's counters then include the card's traffic.
         */
        link->in_total =
            is_hardware(link) && !is_hardware(vector_search(links, &link->master, compare_ints));
        any_hardware |= link->in_total;
        if (is_hardware(link))
            continue;
        best = MAX(best, link->exit);
        if (link->exit == EXIT_PEER)
            first_namespace = MIN(first_namespace, link->other_namespace);
    }
    if (best == EXIT_NONE || (any_hardware && !(is_container && best == EXIT_PEER)))
        return;
    vector_each(link, links)
        if (link->exit == best && !is_hardware(link))
            link->in_total = !leads_to_nested_container(link, first_namespace);
}

/*
 * These belong to a driver, but stand for the port of a guest or container, whose traffic also
 * crosses the card: Xen's vif1.0, and a switching card's representor of port pf0vf3 or c1pf0sf2.
 */
static bool is_guest_port(const char *name, const char *port_name)
{
    uint64_t number;
    if (scan_literal(&port_name, "c"))
        scan_u64(&port_name, &number);
    return starts_with(port_name, "pf") || (starts_with(name, "vif") && strchr(name, '.'));
}

static void take_counters(struct link *link, const struct nlattr *attribute)
{
    struct rtnl_link_stats64 stats = {0};
    nla_memcpy(&stats, attribute, sizeof stats);
    link->counters[LINK_RECEIVED_BYTES] = stats.rx_bytes;
    link->counters[LINK_SENT_BYTES] = stats.tx_bytes;
    link->counters[LINK_RECEIVED_PACKETS] = stats.rx_packets;
    link->counters[LINK_SENT_PACKETS] = stats.tx_packets;
    link->counters[LINK_RECEIVE_ERRORS] = stats.rx_errors;
    link->counters[LINK_SEND_ERRORS] = stats.tx_errors;
    link->counters[LINK_RECEIVE_DROPS] = stats.rx_dropped + stats.rx_missed_errors;
    link->counters[LINK_SEND_DROPS] = stats.tx_dropped;
}

static const char *state_name(unsigned flags)
{
    if (!(flags & IFF_UP))
        return "down";
    return flags & IFF_RUNNING ? "up" : "no carrier";
}

static void take_link(void *links, struct nlmsghdr *message)
{
    struct nlattr *attributes[IFLA_MAX + 1];
    const struct ifinfomsg *info = nlmsg_data(message);
    if (nlmsg_parse(message, sizeof *info, attributes, IFLA_MAX, NULL) < 0 ||
        !attributes[IFLA_IFNAME] || !attributes[IFLA_STATS64])
        return;
    struct link *link = vector_push((link_vector *)links, (struct link){.index = info->ifi_index});
    nla_strlcpy(link->name, attributes[IFLA_IFNAME], sizeof link->name);
    FORMAT(link->state, "%s", state_name(info->ifi_flags));
    take_counters(link, attributes[IFLA_STATS64]);
    link->master = attributes[IFLA_MASTER] ? (int)nla_get_u32(attributes[IFLA_MASTER]) : 0;
    link->mtu = attributes[IFLA_MTU] ? nla_get_u32(attributes[IFLA_MTU]) : 0;

    const struct nlattr *details = attributes[IFLA_LINKINFO];
    const struct nlattr *kind =
        details ? nla_find(nla_data(details), nla_len(details), IFLA_INFO_KIND) : NULL;
    if (kind)
        nla_strlcpy(link->kind, kind, sizeof link->kind);
    link->lower = attributes[IFLA_LINK] ? (int)nla_get_u32(attributes[IFLA_LINK]) : 0;
    bool stacked = link->lower && link->lower != link->index;
    char port_name[LINK_NAME_SIZE] = "";
    if (attributes[IFLA_PHYS_PORT_NAME])
        nla_strlcpy(port_name, attributes[IFLA_PHYS_PORT_NAME], sizeof port_name);
    if (!kind && (stacked || is_guest_port(link->name, port_name)) &&
        info->ifi_type != ARPHRD_INFINIBAND)
        FORMAT(link->kind, "virtual");
    else if (!kind || (equals(link->kind, "ipoib") && !stacked))
        FORMAT(link->kind, "%s", info->ifi_flags & IFF_LOOPBACK ? "loopback" : "device");

    if (attributes[IFLA_LINK_NETNSID]) {
        link->exit = EXIT_PEER;
        link->other_namespace = (int)nla_get_u32(attributes[IFLA_LINK_NETNSID]);
    } else if (equals(link->kind, "tun") && info->ifi_type == ARPHRD_ETHER) {
        link->exit = EXIT_TAP;
    } else if (info->ifi_type == ARPHRD_NONE || info->ifi_type == ARPHRD_PPP) {
        link->exit = EXIT_TUNNEL;
    }
}

/*
 * IFLA_LINK_NETNSID came with Linux 4.0, and a veth names its peer only since 4.1. Without them, a
 * link leads outside if its other end is not among the links of this namespace.
 */
static void find_links_that_lead_outside(link_vector *links)
{
    vector_each(link, links)
        if ((link->lower || equals(link->kind, "veth")) &&
            !vector_search(links, &link->lower, compare_ints))
            link->exit = EXIT_PEER;
}

int links_dump(struct nl_sock *route, link_vector *links)
{
    struct ifinfomsg request = {.ifi_family = AF_UNSPEC};
    int result = -EAGAIN;
    for (int tries = 0; tries < DUMP_TRIES && result == -EAGAIN; tries++) {
        links_free(links);
        result = netlink_dump(route, RTM_GETLINK, &request, sizeof request, take_link, links);
    }
    vector_sort(links, compare_ints);
    find_links_that_lead_outside(links);
    return result;
}

struct recount {
    link_vector *links;
    size_t found;
};

static void take_stats(void *context, struct nlmsghdr *message)
{
    struct recount *recount = context;
    const struct if_stats_msg *info = nlmsg_data(message);
    const struct nlattr *stats = nlmsg_find_attr(message, sizeof *info, IFLA_STATS_LINK_64);
    struct link *link =
        stats ? vector_search(recount->links, &(int){(int)info->ifindex}, compare_ints) : NULL;
    if (link)
        take_counters(link, stats);
    recount->found += link != NULL;
}

int links_recount(struct nl_sock *route, link_vector *links)
{
    struct if_stats_msg request = {.filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64)};
    struct recount recount = {links};
    int result = netlink_dump(route, RTM_GETSTATS, &request, sizeof request, take_stats, &recount);
    return result == 0 && recount.found != links->count ? -EAGAIN : result;
}

static void take_address(void *links, struct nlmsghdr *message)
{
    const struct ifaddrmsg *info = nlmsg_data(message);
    /* On a point-to-point link IFA_ADDRESS is the peer's. */
    const struct nlattr *address = nlmsg_find_attr(message, sizeof *info, IFA_LOCAL);
    address = address ? address : nlmsg_find_attr(message, sizeof *info, IFA_ADDRESS);
    struct link *link =
        vector_search((link_vector *)links, &(int){(int)info->ifa_index}, compare_ints);
    char text[INET6_ADDRSTRLEN];
    if (link && address && inet_ntop(info->ifa_family, nla_data(address), text, sizeof text))
        buffer_printf(&link->addresses, "%s%s/%u", link->addresses.length ? " " : "", text,
                      info->ifa_prefixlen);
}

int links_add_addresses(struct nl_sock *route, link_vector *links)
{
    struct ifaddrmsg request = {.ifa_family = AF_UNSPEC};
    int result = -EAGAIN;
    for (int tries = 0; tries < DUMP_TRIES && result == -EAGAIN; tries++) {
        vector_each(link, links)
            buffer_free(&link->addresses);
        result = netlink_dump(route, RTM_GETADDR, &request, sizeof request, take_address, links);
    }
    return result;
}

/* describe_from_sysfs may correct these guesses. */
static void guess_from_name(struct link *link)
{
    static const char *const tunnels[] = {"nebula", "ppp", "tailscale", "tun", "wg", "zt", NULL};
    static const char *const others[] = {
        "bond",   "br",      "cali", "cilium",    "cni",  "docker", "dummy",
        "erspan", "flannel", "gene", "gre",       "ifb",  "ip6",    "ip_vti",
        "kube",   "lxc",     "lxd",  "nodelocal", "ovs",  "sit",    "podman",
        "team",   "tunl",    "veth", "virbr",     "vlan", "vxlan",  NULL};
    bool is_loopback = equals(link->name, "lo");
    if (is_loopback || starts_with_any(link->name, others) || strchr(link->name, '.'))
        link->exit = EXIT_NONE;
    else if (starts_with(link->name, "tap"))
        link->exit = EXIT_TAP;
    else
        link->exit = starts_with_any(link->name, tunnels) ? EXIT_TUNNEL : EXIT_PEER;
    FORMAT(link->kind, "%s",
           is_loopback               ? "loopback"
           : link->exit == EXIT_PEER ? "device"
                                     : "virtual");
}

static void describe_from_sysfs(struct link *link, const struct sysroot *root)
{
    char path[96], uevent[256], port_name[LINK_NAME_SIZE];
    int directory = directory_open(root->fd, FORMAT(path, "sys/class/net/%s", link->name));
    int64_t number;
    if (file_read_integer(directory, "ifindex", &number) == 0)
        link->index = (int)number;
    if (file_read_integer(directory, "master/ifindex", &number) == 0)
        link->master = (int)number;
    file_read_integer(directory, "mtu", &link->mtu);
    file_read_first_line(directory, "operstate", link->state, sizeof link->state);
    file_read_small(directory, "uevent", uevent, sizeof uevent);
    const char *type = after_key(uevent, "DEVTYPE=");
    file_read_first_line(directory, "phys_port_name", port_name, sizeof port_name);
    if (file_exists(directory, "device") && !(type && starts_with(type, "dsa"))) {
        FORMAT(link->kind, "%s", is_guest_port(link->name, port_name) ? "virtual" : "device");
    } else if (type) {
        scan_word(&type, link->kind, sizeof link->kind);
        link->exit = MIN(link->exit, EXIT_TUNNEL);
    } else if (link->index > 0 && is_hardware(link)) { /* such as a container's eth0 */
        FORMAT(link->kind, "virtual");
    }
    file_close(&directory);
}

/* "  eth0: 1500 10 0 0 0 0 0 0 3000 20 0 0 0 0 0 0" */
static bool parse_device_line(const char *line, struct link *link)
{
    static const int fields_of[LINK_COUNTERS] = {0, 8, 1, 9, 2, 10, 3, 11};
    uint64_t fields[12];
    line += strspn(line, " ");
    size_t length = strcspn(line, ":\n");
    const char *at = line + length + 1;
    if (line[length] != ':' || scan_numbers(&at, fields, COUNT_OF(fields)) < COUNT_OF(fields))
        return false;
    FORMAT(link->name, "%.*s", (int)length, line);
    for (int i = 0; i < LINK_COUNTERS; i++)
        link->counters[i] = fields[fields_of[i]];

    /* A negative index is never shown. */
    link->index = -1 - (int)(hash_string(link->name) >> 34);
    guess_from_name(link);
    return true;
}

int links_read(const struct sysroot *root, const char *process, bool describe, link_vector *links)
{
    struct buffer text = {0};
    char path[48];
    links_free(links);
    int result =
        file_read_all(root->proc, FORMAT(path, "%s/net/dev", process), &text, FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line)) {
        struct link link = {0};
        if (!parse_device_line(line, &link))
            continue;
        if (describe)
            describe_from_sysfs(&link, root);
        vector_push(links, link);
    }
    buffer_free(&text);
    vector_sort(links, compare_ints);
    return result;
}
