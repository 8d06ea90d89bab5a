/* Netlink dumps, in our own network namespace or another. */
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "util/base.h"

#define OWN_NAMESPACE (-1)

/*
 * `namespace` is an open ns/net file or OWN_NAMESPACE. Returns 0, or -errno with `*socket` NULL.
 * A socket keeps its namespace alive, so close a socket in another namespace right after use.
 */
int netlink_open(int protocol, int namespace, struct nl_sock **socket);
void netlink_close(struct nl_sock **socket);

typedef void netlink_visitor(void *context, struct nlmsghdr *message);

/*
 * Sends a dump request and visits each reply. Returns 0 or -errno. -EAGAIN means that the list
 * changed meanwhile, so entries may be missing or repeated. After any other failure, parts of the
 * dump may still be in the socket.
 */
int netlink_dump(struct nl_sock *socket, int type, const void *request, size_t size,
                 netlink_visitor *visit, void *context);
