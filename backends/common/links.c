#include "backends/common/links.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "util/parse.h"

void links_free(link_vector *links)
{
    vector_each(link, links)
        buffer_free(&link->addresses);
    vector_free(links);
}

static bool is_hardware(const struct link *link)
{
    return link && equals(link->kind, "device");
}

void links_choose_total(link_vector *links)
{
    bool any_hardware = false;
    vector_each(link, links) {
        /*
         * In a cloud VM, a paravirtual device can be the master of a passed-through card. The
         * master's counters then include the card's traffic.
         */
        link->in_total =
            is_hardware(link) && !is_hardware(vector_search(links, &link->master, compare_ints));
        any_hardware |= link->in_total;
    }
    if (!any_hardware)
        vector_each(link, links)
            link->in_total = link->leads_outside;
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
    bool stacked = attributes[IFLA_LINK] && link->lower != link->index;
    if (!kind || (equals(link->kind, "ipoib") && !stacked))
        FORMAT(link->kind, "%s", info->ifi_flags & IFF_LOOPBACK ? "loopback" : "device");
    link->leads_outside = attributes[IFLA_LINK_NETNSID] || equals(link->kind, "tun");
}

/*
 * IFLA_LINK_NETNSID came with Linux 4.0, and a veth names its peer only since 4.1. Without them, a
 * link leads outside if its other end is not among the links of this namespace.
 */
static void find_links_that_lead_outside(link_vector *links)
{
    vector_each(link, links)
        if (link->lower || equals(link->kind, "veth"))
            link->leads_outside |= !vector_search(links, &link->lower, compare_ints);
}

int links_dump(struct nl_sock *route, link_vector *links)
{
    links_free(links);
    struct ifinfomsg request = {.ifi_family = AF_UNSPEC};
    int result = netlink_dump(route, RTM_GETLINK, &request, sizeof request, take_link, links);
    vector_sort(links, compare_ints);
    find_links_that_lead_outside(links);
    links_choose_total(links);
    return result;
}

static void take_stats(void *links, struct nlmsghdr *message)
{
    const struct if_stats_msg *info = nlmsg_data(message);
    const struct nlattr *stats = nlmsg_find_attr(message, sizeof *info, IFLA_STATS_LINK_64);
    struct link *link =
        stats ? vector_search((link_vector *)links, &(int){(int)info->ifindex}, compare_ints)
              : NULL;
    if (link)
        take_counters(link, stats);
}

int links_recount(struct nl_sock *route, link_vector *links)
{
    struct if_stats_msg request = {.filter_mask = IFLA_STATS_FILTER_BIT(IFLA_STATS_LINK_64)};
    return netlink_dump(route, RTM_GETSTATS, &request, sizeof request, take_stats, links);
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
    return netlink_dump(route, RTM_GETADDR, &request, sizeof request, take_address, links);
}

static bool has_virtual_name(const char *name)
{
    static const char *const prefixes[] = {
        "bond", "br",  "cali", "cni", "docker", "dummy", "flannel", "gre",   "ifb", "ip6",
        "sit",  "tap", "team", "tun", "veth",   "virbr", "vlan",    "vxlan", "wg"};
    array_each(prefix, prefixes)
        if (starts_with(name, *prefix))
            return true;
    return strchr(name, '.') != NULL;
}

static void describe_from_sysfs(struct link *link, const struct sysroot *root)
{
    char path[96], uevent[256];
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
    if (file_exists(directory, "device"))
        FORMAT(link->kind, "device");
    else if (type)
        scan_word(&type, link->kind, sizeof link->kind);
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

    /* Guesses that describe_from_sysfs may replace. A negative index is never shown. */
    link->index = -1 - (int)(hash_string(link->name) >> 34);
    FORMAT(link->kind, "%s",
           equals(link->name, "lo")       ? "loopback"
           : has_virtual_name(link->name) ? "virtual"
                                          : "device");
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
    links_choose_total(links);
    return result;
}
