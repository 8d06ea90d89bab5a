/* Stops libnl from including libc's struct tcp_info, which lacks the byte counters. */
#define _NETINET_TCP_H // NOLINT(bugprone-reserved-identifier)

#include "backends/network/sock_diag.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include "util/file.h"

/* A bit for each of: established, fin-wait-1, fin-wait-2, close-wait, last-ack and closing. */
#define CARRYING_STATES (1U << 1 | 1U << 4 | 1U << 5 | 1U << 8 | 1U << 9 | 1U << 11)
#define UNCONNECTED_STATE 7
#define LISTEN_STATE 10

#define INFO_REACHES(length, member) \
    ((size_t)(length) >= offsetof(struct tcp_info, member) + sizeof(uint64_t))

static void take_socket(void *sockets, struct nlmsghdr *message)
{
    const struct inet_diag_msg *diag = nlmsg_data(message);
    const struct nlattr *attribute = nlmsg_find_attr(message, sizeof *diag, INET_DIAG_INFO);
    struct tcp_info info = {0};
    int length = attribute ? nla_memcpy(&info, attribute, sizeof info) : 0;
    if (!INFO_REACHES(length, tcpi_bytes_received))
        return;

    struct tcp_socket socket = {
        .cookie = (uint64_t)diag->id.idiag_cookie[1] << 32 | diag->id.idiag_cookie[0],
        .inode = diag->idiag_inode,
        .received = info.tcpi_bytes_received,
        /* Before Linux 4.19 only acknowledged bytes are counted, and a SYN counts as one. */
        .sent = INFO_REACHES(length, tcpi_bytes_retrans)
                    ? rise(info.tcpi_bytes_retrans, info.tcpi_bytes_sent)
                    : info.tcpi_bytes_acked,
        .retransmits = info.tcpi_total_retrans,
        .round_trip_us = info.tcpi_rtt,
        .local_port = ntohs(diag->id.idiag_sport),
        .remote_port = ntohs(diag->id.idiag_dport),
        .family = diag->idiag_family,
        .state = diag->idiag_state,
    };
    /* Old kernels do not set the time of the last reception when a connection opens. */
    socket.least_age_ms =
        MAX(info.tcpi_last_data_sent, socket.received > 1 ? info.tcpi_last_data_recv : 0);
    socket.least_age_ms = MAX(socket.least_age_ms, (uint32_t)(info.tcpi_busy_time / 1000));
    memcpy(socket.local, diag->id.idiag_src, sizeof socket.local);
    memcpy(socket.remote, diag->id.idiag_dst, sizeof socket.remote);
    vector_push((tcp_socket_vector *)sockets, socket);
}

int dump_tcp_sockets(struct nl_sock *diag, tcp_socket_vector *sockets)
{
    /* The older request covers IPv4 and IPv6 in one walk of the kernel's large hash table. */
    struct inet_diag_req request = {
        .idiag_family = AF_INET,
        .idiag_ext = 1 << (INET_DIAG_INFO - 1),
        .idiag_states = CARRYING_STATES,
    };
    return netlink_dump(diag, TCPDIAG_GETSOCK, &request, sizeof request, take_socket, sockets);
}

static void take_listener(void *listeners, struct nlmsghdr *message)
{
    const struct inet_diag_msg *diag = nlmsg_data(message);
    struct listener listener = {
        .inode = diag->idiag_inode,
        .waiting = diag->idiag_rqueue,
        .port = ntohs(diag->id.idiag_sport),
        .family = diag->idiag_family,
        .is_udp = diag->idiag_state == UNCONNECTED_STATE,
    };
    memcpy(listener.address, diag->id.idiag_src, sizeof listener.address);
    if (listener.inode) /* the kernel's own sockets, such as VXLAN's, have none */
        vector_push((listener_vector *)listeners, listener);
}

int dump_listeners(struct nl_sock *diag, listener_vector *listeners)
{
    static const struct inet_diag_req_v2 requests[] = {
        {AF_INET, IPPROTO_TCP, .idiag_states = 1U << LISTEN_STATE},
        {AF_INET6, IPPROTO_TCP, .idiag_states = 1U << LISTEN_STATE},
        {AF_INET, IPPROTO_UDP, .idiag_states = 1U << UNCONNECTED_STATE},
        {AF_INET6, IPPROTO_UDP, .idiag_states = 1U << UNCONNECTED_STATE},
    };
    array_each(request, requests) {
        int result = netlink_dump(diag, SOCK_DIAG_BY_FAMILY, request, sizeof *request,
                                  take_listener, listeners);
        if (result < 0 && request->sdiag_family == AF_INET) /* a kernel may have no IPv6 */
            return result;
    }
    return 0;
}

bool tcp_lacks_byte_counters(void)
{
    struct tcp_info info;
    socklen_t length = sizeof info;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_known = fd >= 0 && getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0;
    file_close(&fd);
    return is_known && !INFO_REACHES(length, tcpi_bytes_received);
}

bool tcp_socket_is_local(const struct tcp_socket *socket)
{
    const uint32_t *remote = socket->remote;
    bool mapped =
        socket->family == AF_INET6 && !remote[0] && !remote[1] && remote[2] == htonl(0xffff);
    if (socket->family == AF_INET || mapped)
        if (ntohl(remote[mapped ? 3 : 0]) >> 24 == IN_LOOPBACKNET)
            return true;
    return memcmp(socket->local, remote, sizeof socket->local) == 0;
}
