/* An HTTP server for GET and HEAD on a thread of its own, which never waits for a client. */
#pragma once

#include "util/buffer.h"

/* What many connections may be sending at once. Only the server's thread may touch it. */
struct body {
    unsigned references;
    bool gzipped;
    struct body *prefix; /* sent before `content`, or NULL; it has no beginning itself */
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
    struct body *body; /* a reference for the server */
};

/* A line of plain text. */
struct http_response text_response(unsigned status, const char *text);

typedef struct http_response http_handler(void *context, const struct http_request *request);

struct http;

/* Takes over the listening socket. NULL: `problem` says why. */
struct http *http_start(int listener, http_handler *handler, void *context, struct buffer *problem);
void http_stop(struct http *http);
