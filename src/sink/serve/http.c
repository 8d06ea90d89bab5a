#include "sink/serve/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "sink/serve/connections.h"
#include "util/descriptors.h"
#include "util/dynlib.h"
#include "util/file.h"

#define LIBRARY "libmicrohttpd.so.12"
/* Per connection, for the request line, the headers and the library's bookkeeping. */
#define CONNECTION_MEMORY ((size_t)32 << 10)
#define SEND_BLOCK ((size_t)32 << 10)
#define CONTENT_TOO_LARGE 413 /* the library's name for it depends on its version */
#define MAX_CONNECTIONS 256U
#define MIN_CONNECTIONS 2U /* a scrape and a health check, however low the descriptor limit */
#define ACCEPT_RETRY_MS 100

// clang-format off
#define EACH_CALL(X) \
    X(start_daemon) X(stop_daemon) X(run) X(get_timeout) X(get_daemon_info) \
    X(get_connection_info) X(lookup_connection_value) X(create_response_from_callback) \
    X(add_response_header) X(queue_response) X(destroy_response) X(add_connection)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE(name) __typeof__(MHD_##name) *name;
#define SYMBOL(name) DYNLIB_SYMBOL(MHD_##name, mhd.name),

static struct {
    EACH_CALL(DECLARE)
} mhd;

struct http {
    struct MHD_Daemon *daemon;
    pthread_t thread;
    int stop_fd, listener;
    /* A lower connection limit, set when `accept` found no free descriptor. Otherwise 0. */
    size_t shortage_limit;
    http_handler *handler;
    void *context;
    connection_vector connections;
};

struct body *body_new(struct buffer *content)
{
    struct body *body = xcalloc(1, sizeof *body);
    *body = (struct body){1, .content = *content};
    *content = (struct buffer){0};
    return body;
}

struct body *body_ref(struct body *body)
{
    body->references++;
    return body;
}

void body_unref(struct body *body)
{
    while (body && --body->references == 0) {
        struct body *prefix = body->prefix;
        buffer_free(&body->content);
        free(body);
        body = prefix;
    }
}

struct http_response text_response(unsigned status, const char *text)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", text);
    return (struct http_response){status, "text/plain", body_new(&line)};
}

static int socket_of(struct MHD_Connection *connection)
{
    return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    const char *value = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
    return value ? value : "";
}

static size_t prefix_length(const struct body *body)
{
    return body->prefix ? body->prefix->content.length : 0;
}

static ssize_t read_body(void *context, uint64_t position, char *out, size_t room)
{
    const struct body *body = context;
    bool in_prefix = position < prefix_length(body);
    const struct buffer *part = in_prefix ? &body->prefix->content : &body->content;
    size_t offset = (size_t)position - (in_prefix ? 0 : prefix_length(body));
    size_t length = MIN(room, part->length - offset);
    memcpy(out, part->bytes + offset, length);
    return (ssize_t)length;
}

/* The request's state holds the reference to the body until on_completion. */
static enum MHD_Result queue_response(struct http *http, struct MHD_Connection *connection,
                                      struct http_response response, void **request_state)
{
    size_t length = prefix_length(response.body) + response.body->content.length;
    *request_state = response.body;
    struct MHD_Response *queued =
        mhd.create_response_from_callback(length, SEND_BLOCK, read_body, response.body, NULL);
    if (!queued)
        return MHD_NO;
    mhd.add_response_header(queued, "Content-Type", response.type);
    mhd.add_response_header(queued, "Cache-Control", "no-store");
    if (response.body->gzipped)
        mhd.add_response_header(queued, "Content-Encoding", "gzip");
    if (response.status == MHD_HTTP_SERVICE_UNAVAILABLE)
        mhd.add_response_header(queued, "Retry-After", "1");
    enum MHD_Result result = mhd.queue_response(connection, response.status, queued);
    mhd.destroy_response(queued);
    connections_set_phase(&http->connections, socket_of(connection), true);
    return result;
}

static bool has_content(struct MHD_Connection *connection)
{
    const char *length = header(connection, "Content-Length");
    return length[strspn(length, "0")] || *header(connection, "Transfer-Encoding");
}

/*
 * The library calls this twice for a request. A response from the first call closes the connection
 * without reading a body. A response from the second keeps the connection open.
 */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **request_state)
{
    struct http *http = context;
    struct http_response response;
    if (*request_state && *request_state != http)
        return MHD_NO;
    if (!equals(method, "GET") && !equals(method, "HEAD")) {
        response = text_response(MHD_HTTP_NOT_IMPLEMENTED, "only GET and HEAD are served");
    } else if (has_content(connection)) {
        response = text_response(CONTENT_TOO_LARGE, "a request may have no body");
    } else if (!*request_state) {
        *request_state = http;
        return MHD_YES;
    } else {
        response = http->handler(http->context,
                                 &(struct http_request){url, header(connection, "Accept"),
                                                        header(connection, "Accept-Encoding")});
    }
    return queue_response(http, connection, response, request_state);
}

static void on_completion(void *context, struct MHD_Connection *connection, void **request_state,
                          enum MHD_RequestTerminationCode how)
{
    struct http *http = context;
    if (*request_state != http)
        body_unref(*request_state);
    *request_state = NULL;
    connections_set_phase(&http->connections, socket_of(connection), false);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode change)
{
    struct http *http = context;
    (change == MHD_CONNECTION_NOTIFY_STARTED ? connections_add : connections_remove)(
        &http->connections, socket_of(connection));
}

static size_t connection_limit(struct http *http)
{
    if (!http->connections.count)
        http->shortage_limit = 0;
    size_t share = descriptor_share(DESCRIPTORS_CONNECTIONS);
    return http->shortage_limit ? http->shortage_limit
                                : CLAMP(share, MIN_CONNECTIONS, MAX_CONNECTIONS);
}

/*
 * Accepts one waiting client, or else starts to make room for it. Returns false if the client has
 * to wait. The library's own `accept` is not used: after EMFILE it stops listening, or it spins.
 */
static bool accept_client(struct http *http)
{
    size_t limit = connection_limit(http);
    if (http->connections.count >= limit) {
        connections_reduce(&http->connections, limit - 1);
        return false;
    }
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    int fd =
        accept4(http->listener, (struct sockaddr *)&address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        /* The library owns the socket from here on, even if this call fails. */
        mhd.add_connection(http->daemon, fd, (struct sockaddr *)&address, size);
        return true;
    }
    if (errno != EMFILE && errno != ENFILE)
        return errno == EAGAIN || errno == ECONNABORTED;
    /* Descriptors have run out. Halve the connections, to leave some for the recorder. */
    http->shortage_limit = MAX(http->connections.count / 2, 1);
    connections_reduce(&http->connections, http->shortage_limit - 1);
    return false;
}

/* Each round serves before it accepts, so a request that has arrived is never closed unread. */
static void *http_main(void *context)
{
    struct http *http = context;
    struct pollfd fds[] = {
        {http->stop_fd, POLLIN, 0},
        {mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0},
        {http->listener, POLLIN, 0},
    };
    struct pollfd *stop = &fds[0], *listener = &fds[2];
    while (!stop->revents) {
        MHD_UNSIGNED_LONG_LONG wanted_ms;
        mhd.run(http->daemon);
        bool client_waits = listener->revents && !accept_client(http);
        int timeout_ms = connections_expire(&http->connections);
        if (client_waits)
            timeout_ms = ACCEPT_RETRY_MS;
        /* The library has no timeouts set, so a timeout of 0 means that it has work left. */
        if (mhd.get_timeout(http->daemon, &wanted_ms) == MHD_YES && wanted_ms == 0)
            timeout_ms = 0;
        /* A waiting client keeps the listener readable, so this poll leaves the listener out. */
        poll(fds, COUNT_OF(fds) - client_waits, timeout_ms);
    }
    return NULL;
}

static bool load(struct buffer *problem)
{
    static const struct dynlib_symbol symbols[] = {EACH_CALL(SYMBOL)};
    struct buffer cause = {0};
    bool loaded = dynlib_load(LIBRARY, symbols, COUNT_OF(symbols), &cause);
    if (!loaded)
        buffer_printf(problem, "--serve: it needs libmicrohttpd (Debian's libmicrohttpd12): %s",
                      cause.bytes);
    buffer_free(&cause);
    return loaded;
}

static void http_free(struct http *http)
{
    if (http->daemon)
        mhd.stop_daemon(http->daemon);
    file_close(&http->stop_fd);
    file_close(&http->listener);
    vector_free(&http->connections);
    free(http);
}

struct http *http_start(int listener, http_handler *handler, void *context, struct buffer *problem)
{
    if (!load(problem)) {
        file_close(&listener);
        return NULL;
    }
    struct http *http = xcalloc(1, sizeof *http);
    *http = (struct http){.stop_fd = eventfd(0, EFD_CLOEXEC),
                          .listener = listener,
                          .handler = handler,
                          .context = context};
    // clang-format off
    http->daemon = mhd.start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
        on_request, http,
        MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
        MHD_OPTION_STRICT_FOR_CLIENT, 1,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, http,
        MHD_OPTION_END);
    // clang-format on
    int error = http->daemon && http->stop_fd >= 0
                    ? pthread_create(&http->thread, NULL, http_main, http)
                    : MAX(errno, 1);
    if (!error)
        return http;
    buffer_printf(problem, "--serve: cannot start the server: %s", strerror(error));
    http_free(http);
    return NULL;
}

void http_stop(struct http *http)
{
    if (!http)
        return;
    eventfd_write(http->stop_fd, 1);
    pthread_join(http->thread, NULL);
    http_free(http);
}
