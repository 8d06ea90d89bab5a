#include "app/serve/http.h"

#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "app/serve/visitors.h"
#include "util/file.h"

#define LIBRARY "libmicrohttpd.so.12"
/* It holds a request's line and headers, with the library's notes on them. */
#define CONNECTION_MEMORY ((size_t)32 << 10)
#define CONTENT_TOO_LARGE 413 /* the library has renamed it twice */

// clang-format off
#define EACH_CALL(X) \
    X(start_daemon) X(stop_daemon) X(run) X(get_timeout) X(get_daemon_info) \
    X(get_connection_info) X(lookup_connection_value) X(create_response_from_buffer) \
    X(add_response_header) X(queue_response) X(destroy_response)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE(name) __typeof__(MHD_##name) *name;
#define RESOLVE(name) whole = whole && (*(void **)&mhd.name = dlsym(library, "MHD_" #name));

static struct {
    EACH_CALL(DECLARE)
} mhd;

struct http {
    struct MHD_Daemon *daemon;
    pthread_t thread;
    int stop_fd;
    http_handler *handler;
    void *context;
    visitor_vector visitors;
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
    if (!body || --body->references)
        return;
    buffer_free(&body->content);
    free(body);
}

struct answer answer_saying(unsigned status, const char *text)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", text);
    return (struct answer){status, "text/plain", body_new(&line)};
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

/* The request keeps the body until it is over. */
static enum MHD_Result reply(struct http *http, struct MHD_Connection *connection,
                             struct answer answer, void **kept)
{
    struct buffer *content = &answer.body->content;
    *kept = answer.body;
    struct MHD_Response *response =
        mhd.create_response_from_buffer(content->length, content->bytes, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    mhd.add_response_header(response, "Content-Type", answer.type);
    mhd.add_response_header(response, "Cache-Control", "no-store");
    if (answer.body->gzipped)
        mhd.add_response_header(response, "Content-Encoding", "gzip");
    if (answer.status == MHD_HTTP_SERVICE_UNAVAILABLE)
        mhd.add_response_header(response, "Retry-After", "1");
    enum MHD_Result result = mhd.queue_response(connection, answer.status, response);
    mhd.destroy_response(response);
    visitor_turns(&http->visitors, socket_of(connection), true);
    return result;
}

static bool has_content(struct MHD_Connection *connection)
{
    const char *length = header(connection, "Content-Length");
    return length[strspn(length, "0")] || *header(connection, "Transfer-Encoding");
}

/* An answer at the first call closes the connection unread; at the second it keeps it open. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **kept)
{
    struct http *http = context;
    struct answer answer;
    if (*kept && *kept != http)
        return MHD_NO;
    if (!equals(method, "GET") && !equals(method, "HEAD")) {
        answer = answer_saying(MHD_HTTP_NOT_IMPLEMENTED, "only GET and HEAD are served");
    } else if (has_content(connection)) {
        answer = answer_saying(CONTENT_TOO_LARGE, "a request may have no body");
    } else if (!*kept) {
        *kept = http;
        return MHD_YES;
    } else {
        answer =
            http->handler(http->context, &(struct question){url, header(connection, "Accept"),
                                                            header(connection, "Accept-Encoding")});
    }
    return reply(http, connection, answer, kept);
}

static void on_completion(void *context, struct MHD_Connection *connection, void **kept,
                          enum MHD_RequestTerminationCode how)
{
    struct http *http = context;
    if (*kept != http)
        body_unref(*kept);
    *kept = NULL;
    visitor_turns(&http->visitors, socket_of(connection), false);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode change)
{
    struct http *http = context;
    (change == MHD_CONNECTION_NOTIFY_STARTED ? visitor_came : visitor_left)(&http->visitors,
                                                                            socket_of(connection));
}

static void *http_main(void *context)
{
    struct http *http = context;
    struct pollfd fds[] = {
        {http->stop_fd, POLLIN, 0},
        {mhd.get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0},
    };
    while (!fds[0].revents) {
        MHD_UNSIGNED_LONG_LONG wanted_ms;
        mhd.run(http->daemon);
        int timeout_ms = visitors_expire(&http->visitors);
        /* It has no timeouts of its own, so this says that work is left. */
        if (mhd.get_timeout(http->daemon, &wanted_ms) == MHD_YES && wanted_ms == 0)
            timeout_ms = 0;
        poll(fds, COUNT_OF(fds), timeout_ms);
    }
    return NULL;
}

static bool load(struct buffer *problem)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool whole = library != NULL;
    EACH_CALL(RESOLVE)
    if (!whole)
        buffer_printf(problem, "it needs libmicrohttpd (Debian's libmicrohttpd12): %s", dlerror());
    return whole;
}

static void http_free(struct http *http)
{
    if (http->daemon)
        mhd.stop_daemon(http->daemon);
    file_close(&http->stop_fd);
    vector_free(&http->visitors);
    free(http);
}

struct http *http_start(int listener, http_handler *handler, void *context, struct buffer *problem)
{
    if (!load(problem)) {
        file_close(&listener);
        return NULL;
    }
    struct http *http = xcalloc(1, sizeof *http);
    *http =
        (struct http){.stop_fd = eventfd(0, EFD_CLOEXEC), .handler = handler, .context = context};
    // clang-format off
    http->daemon = mhd.start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, 2U * MOST_VISITORS, /* with those on their way out */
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
    buffer_printf(problem, "cannot start the server: %s", strerror(error));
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
