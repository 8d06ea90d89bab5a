/* Asks a Docker or Podman socket for its containers. With HTTP/1.0 the response is not chunked. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "backends/cgroup/runtimes/name_cache.h"
#include "util/parse.h"

#define ANSWER_TIMEOUT (3 * SECOND)

static int receive_all(int fd, struct buffer *reply)
{
    int64_t deadline = monotonic_ns() + ANSWER_TIMEOUT;
    buffer_clear(reply);
    for (;;) {
        int64_t left = deadline - monotonic_ns();
        if (left <= 0 || poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(left / MILLISECOND)) == 0)
            return -ETIMEDOUT;
        const size_t piece = 65536;
        ssize_t length = read(fd, buffer_reserve(reply, piece), piece);
        if (length <= 0)
            return length < 0 ? -errno : 0;
        buffer_set_length(reply, reply->length + (size_t)length);
        if (reply->length > METADATA_LIMIT)
            return -EFBIG;
    }
}

/* Returns the HTTP status, or -errno. */
static int get(const char *socket_path, const char *version, struct buffer *reply)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char request[128];
    if (strlen(socket_path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    FORMAT(address.sun_path, "%s", socket_path);
    FORMAT(request, "GET %s%s/containers/json HTTP/1.0\r\nHost: localhost\r\n\r\n",
           *version ? "/v" : "", version);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int result = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0
                     ? -errno
                     : fd_write_all(fd, request, strlen(request));
    if (result == 0)
        result = receive_all(fd, reply);
    file_close(&fd);

    const char *status = result == 0 ? strchr(reply->bytes, ' ') : NULL;
    uint64_t code;
    if (status && scan_u64(&status, &code) && code < 1000)
        return (int)code;
    return result < 0 ? result : -EBADMSG;
}

int docker_api_list_containers(const char *socket_path, struct buffer *body)
{
    static const char version_header[] = "\nApi-Version:";
    struct buffer reply = {0};
    /*
     * No API version works with every Docker, so the first request names none. A server that
     * refuses this gives its own version in a header, and the second request uses that.
     */
    int status = get(socket_path, "", &reply);
    const char *header =
        status >= 400 && reply.bytes ? strcasestr(reply.bytes, version_header) : NULL;
    if (header) {
        char version[16];
        header += strlen(version_header);
        header += strspn(header, " ");
        status = get(socket_path,
                     FORMAT(version, "%.*s", (int)strspn(header, "0123456789."), header), &reply);
    }
    const char *start = status == 200 && reply.bytes ? strstr(reply.bytes, "\r\n\r\n") : NULL;
    if (start)
        buffer_add_string(body, start);
    buffer_free(&reply);
    return start ? 0 : status < 0 ? status : -EBADMSG;
}
