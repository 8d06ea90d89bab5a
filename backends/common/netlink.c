#include "backends/common/netlink.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "util/file.h"

/* The kernel makes each part of a dump as large as the reader's buffer, up to this size. */
#define REPLY_SIZE 32768

static int connect_here(int protocol, struct nl_sock **socket)
{
    *socket = nl_socket_alloc();
    errno = 0;
    if (*socket && nl_connect(*socket, protocol) == 0)
        return 0;
    int result = !*socket ? -ENOMEM : errno ? -errno : -EPROTONOSUPPORT;
    netlink_close(socket);
    return result;
}

/* /proc/thread-self came with Linux 3.17. */
static int open_own_namespace(void)
{
    char path[48];
    int fd = file_open(AT_FDCWD, "/proc/thread-self/ns/net");
    if (fd != -ENOENT)
        return fd;
    return file_open(AT_FDCWD, FORMAT(path, "/proc/self/task/%d/ns/net", gettid()));
}

int netlink_open(int protocol, int namespace, struct nl_sock **socket)
{
    *socket = NULL;
    if (namespace == OWN_NAMESPACE)
        return connect_here(protocol, socket);

    int home = open_own_namespace();
    if (home < 0)
        return home;
    /* Enter our own namespace first, to prove that we can return from the other one. */
    int result = setns(home, CLONE_NEWNET) < 0 || setns(namespace, CLONE_NEWNET) < 0 ? -errno : 0;
    if (result == 0) {
        result = connect_here(protocol, socket);
        if (setns(home, CLONE_NEWNET) < 0)
            abort(); /* every later sample would describe the wrong namespace */
    }
    file_close(&home);
    return result;
}

void netlink_close(struct nl_sock **socket)
{
    nl_socket_free(*socket);
    *socket = NULL;
}

/* The status that ends a dump: 0 or -errno. */
static int final_status(struct nlmsghdr *message)
{
    int status = 0;
    if (nlmsg_datalen(message) >= (int)sizeof status)
        memcpy(&status, nlmsg_data(message), sizeof status);
    return MIN(status, 0);
}

/* nl_recvmsgs allocates memory for each message, which is too slow with 100,000 sockets. */
int netlink_dump(struct nl_sock *socket, int type, const void *request, size_t size,
                 netlink_visitor *visit, void *context)
{
    if (nl_send_simple(socket, type, NLM_F_DUMP, (void *)request, size) < 0)
        return -EIO;
    _Alignas(uint64_t) char reply[REPLY_SIZE];
    bool was_interrupted = false;
    for (;;) {
        int left = (int)recv(nl_socket_get_fd(socket), reply, sizeof reply, 0);
        if (left < 0 && errno == EINTR)
            continue;
        if (left <= 0)
            return left < 0 ? -errno : -EIO;
        for (struct nlmsghdr *message = (void *)reply; nlmsg_ok(message, left);
             message = nlmsg_next(message, &left)) {
            was_interrupted |= (message->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
                return was_interrupted ? -EAGAIN : final_status(message);
            visit(context, message);
        }
        if (left >= (int)sizeof(struct nlmsghdr))
            return -EMSGSIZE;
    }
}
