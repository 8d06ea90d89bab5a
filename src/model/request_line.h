/*
 * A request as one line of text, which a viewer sends to `hwtop --record - --requests`.
 * hwtop-log(5) describes it. A line can only choose what is read and how often.
 */
#pragma once

#include "model/request.h"

#define REQUEST_LINE_LIMIT ((size_t)256 << 10)
#define REQUEST_PID_LIMIT 8192 /* in each list; later ones are left out */

/* How long each end of a stream waits for a sign of the other. */
#define DEFAULT_LINK_TIMEOUT (15 * SECOND)
#define SHORTEST_LINK_TIMEOUT SECOND
#define LONGEST_LINK_TIMEOUT (600 * SECOND)

struct request_line {
    struct request request;
    int64_t timeout_ns;
    bool is_for_screen;    /* only the first line decides this */
    bool wants_sample_now; /* the current interval is to end early */
};

/* Adds the line, with its newline. */
void put_request_line(const struct request_line *line, const struct schema *schema,
                      struct buffer *out);
/*
 * Replaces `*line`, which must be zeroed or valid, and changes `text`. What this release does not
 * understand is ignored, so that any two releases work together.
 */
void parse_request_line(struct request_line *line, const struct schema *schema, char *text);
