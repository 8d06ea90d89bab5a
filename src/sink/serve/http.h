/* An HTTP server for GET and HEAD on a thread of its own, which never waits for a client. */
#pragma once

#include "util/buffer.h"

/* What many connections may be sending at once. Only the server's thread may touch it. */
struct body {
    unsigned references;
    bool gzipped;
    struct body *beginning; /* sent before `content`, or NULL; it has no beginning itself */
    struct buffer content;
};

/* Takes over the buffer's bytes. */
struct body *body_new(struct buffer *content);
struct body *body_ref(struct body *body);
void body_unref(struct body *body);

struct question {
    const char *path;
    const char *accept, *accept_encoding; /* "" if the request has none */
};

struct answer {
    unsigned status;
    const char *type;
    struct body *body; /* a reference for the server */
};

/* A line of plain text. */
struct answer answer_saying(unsigned status, const char *text);

typedef struct answer http_handler(void *context, const struct question *question);

struct http;

/* Takes over the listening socket. NULL: `problem` says why. */
struct http *http_start(int listener, http_handler *handler, void *context, struct buffer *problem);
void http_stop(struct http *http);
