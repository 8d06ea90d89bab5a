/* An HTTP server for GET and HEAD on a thread of its own, which never waits for a client. */
#pragma once

#include "util/buffer.h"

/* A response body that many connections can share. Only the server's thread may use it. */
struct body {
    unsigned references;
    bool gzipped;
    struct body *prefix; /* sent before `content`; may be NULL, and has no prefix itself */
    struct buffer content;
};

/* Takes over the buffer's bytes. */
struct body *body_new(struct buffer *content);
struct body *body_ref(struct body *body);
void body_unref(struct body *body);

struct http_request {
    const char *path;
    const char *accept, *accept_encoding; /* "" if the request has none */
};

struct http_response {
    unsigned status;
    const char *type;
    struct body *body; /* the server takes over this reference */
};

/* A response whose body is one line of plain text. */
struct http_response text_response(unsigned status, const char *text);

typedef struct http_response http_handler(void *context, const struct http_request *request);

struct http;

/* Takes over the listening socket, even on failure. */
struct http *http_start(int listener, http_handler *handler, void *context, struct buffer *problem);
void http_stop(struct http *http);
