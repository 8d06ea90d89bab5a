#include "sink/serve/listener.h"

#include <errno.h>
#include <netinet/in.h>

#include "util/file.h"
#include "util/parse.h"

#define LOOPBACK "127.0.0.1"

static bool resolve(const char *typed, struct addrinfo **found, struct buffer *problem)
{
    const char *colon = strrchr(typed, ':'), *port = colon ? colon + 1 : typed;
    char host[NI_MAXHOST] = LOOPBACK;
    int length = colon ? (int)(colon - typed) : 0, error;
    bool bracketed = length > 2 && *typed == '[' && colon[-1] == ']';
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV | (bracketed ? AI_NUMERICHOST : 0),
                             .ai_socktype = SOCK_STREAM};
    if (colon)
        FORMAT(host, "%.*s", length - 2 * bracketed, typed + bracketed);

    if (port[strspn(port, "0123456789")] || !parse_integer(port, 0, UINT16_MAX, &(int64_t){0}))
        buffer_printf(problem,
                      "--serve: '%s' does not end in a port from 0 to 65535, as 9738 and "
                      "0.0.0.0:9738 do",
                      typed);
    else if (!*host)
        buffer_printf(problem,
                      "--serve: '%s' has no address; use %s for loopback, or 0.0.0.0:%s or "
                      "[::]:%s for every interface",
                      typed, port, port, port);
    else if (!bracketed && strchr(host, ':'))
        buffer_printf(problem,
                      "--serve: '%s' is not ADDRESS:PORT; IPv6 goes in brackets, as in [::1]:9738",
                      typed);
    else if ((error = getaddrinfo(host, port, &hints, found)))
        buffer_printf(problem, "--serve: '%s' is not an address: %s", host, gai_strerror(error));
    else
        return true;
    return false;
}

/* Returns the bound socket or -errno. */
static int bind_socket(const struct listen_address *address)
{
    int family = address->address.ss_family;
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    /* With this, a restart need not wait for the last run's connections to time out. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, (const struct sockaddr *)&address->address, address->size) == 0)
        return fd;
    int error = errno;
    file_close(&fd);
    return -error;
}

static bool cannot_listen(const struct listen_address *address, int error, struct buffer *problem)
{
    buffer_printf(problem, "--serve: cannot listen on %s: %s", address->typed,
                  error == EADDRINUSE      ? "the port is in use by another program"
                  : error == EADDRNOTAVAIL ? "this machine has no such address"
                  : error == EACCES        ? "a port below 1024 needs root or CAP_NET_BIND_SERVICE"
                                           : strerror(error));
    return false;
}

bool listen_address_parse(struct listen_address *address, const char *typed, struct buffer *problem)
{
    struct addrinfo *found = NULL;
    *address = (struct listen_address){typed};
    if (!resolve(typed, &found, problem))
        return false;
    /* A host name can have several addresses, some of a family that is switched off here. */
    int result = -EADDRNOTAVAIL;
    for (const struct addrinfo *each = found;
         each && (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT); each = each->ai_next) {
        address->size = each->ai_addrlen;
        memcpy(&address->address, each->ai_addr, each->ai_addrlen);
        result = bind_socket(address);
    }
    freeaddrinfo(found);
    if (result >= 0)
        file_close(&result);
    /* Other errors, such as a port in use, are not the user's mistake: listen_on reports them. */
    return result != -EADDRNOTAVAIL || cannot_listen(address, EADDRNOTAVAIL, problem);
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

bool listen_on(const struct listen_address *address, int *fd, struct buffer *url,
               struct buffer *problem)
{
    *fd = bind_socket(address);
    if (*fd < 0)
        return cannot_listen(address, -*fd, problem);
    if (listen(*fd, SOMAXCONN) < 0) {
        cannot_listen(address, errno, problem);
        file_close(fd);
        return false;
    }
    add_url(url, *fd);
    return true;
}
