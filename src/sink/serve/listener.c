#include "sink/serve/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>

#include "app/app.h"
#include "util/parse.h"

#define LOOPBACK "127.0.0.1"

static int resolve(const char *typed, struct addrinfo **found)
{
    const char *colon = strrchr(typed, ':'), *port = colon ? colon + 1 : typed;
    char host[NI_MAXHOST] = LOOPBACK;
    int length = colon ? (int)(colon - typed) : 0;
    bool bracketed = length > 2 && *typed == '[' && colon[-1] == ']';
    if (colon)
        FORMAT(host, "%.*s", length - 2 * bracketed, typed + bracketed);

    if (port[strspn(port, "0123456789")] || !parse_integer(port, 0, UINT16_MAX, &(int64_t){0}))
        return print_error(EXIT_USAGE,
                           "--serve: '%s' does not end in a port from 0 to 65535, as 9738 and "
                           "0.0.0.0:9738 do",
                           typed);
    if (!*host)
        return print_error(EXIT_USAGE,
                           "--serve: '%s' has no address; use %s for loopback, or 0.0.0.0:%s or "
                           "[::]:%s for every interface",
                           typed, port, port, port);
    if (!bracketed && strchr(host, ':'))
        return print_error(
            EXIT_USAGE,
            "--serve: '%s' is not ADDRESS:PORT; IPv6 goes in brackets, as in [::1]:9738", typed);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV | (bracketed ? AI_NUMERICHOST : 0),
                             .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(host, port, &hints, found);
    return error ? print_error(EXIT_USAGE, "--serve: '%s' is not an address: %s", host,
                               gai_strerror(error))
                 : 0;
}

/* Returns the socket or -errno. */
static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    /* A restart need not wait for the last run's connections to time out. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int error = errno;
    file_close(&fd);
    return -error;
}

static void add_url(struct buffer *url, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    buffer_printf(url, address.ss_family == AF_INET6 ? "http://[%s]:%s/" : "http://%s:%s/", host,
                  port);
}

int listen_on(const char *typed, int *fd, struct buffer *url)
{
    struct addrinfo *found = NULL;
    int status = resolve(typed, &found);
    if (status)
        return status;
    /* A name may also stand for an address of a family that is switched off here. */
    *fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *address = found;
         address && (*fd == -EADDRNOTAVAIL || *fd == -EAFNOSUPPORT); address = address->ai_next)
        *fd = open_socket(address);
    freeaddrinfo(found);
    if (*fd >= 0) {
        add_url(url, *fd);
        return 0;
    }
    const char *why = *fd == -EADDRINUSE      ? "the port is in use by another program"
                      : *fd == -EADDRNOTAVAIL ? "this machine has no such address"
                      : *fd == -EACCES ? "a port below 1024 needs root or CAP_NET_BIND_SERVICE"
                                       : strerror(-*fd);
    return print_error(*fd == -EADDRNOTAVAIL ? EXIT_USAGE : EXIT_FAILURE,
                       "--serve: cannot listen on %s: %s", typed, why);
}
