/*
 * The open connections, and when each has had its time. libmicrohttpd's own timeout starts anew
 * with every byte, and at its own limit it stops accepting: with either, a few slow clients would
 * shut out all others.
 */
#pragma once

#include "util/clock.h"
#include "util/vector.h"

#define TIME_TO_ASK (10 * SECOND)
#define TIME_TO_READ (30 * SECOND)

struct visitor {
    int fd;
    bool reading;        /* an answer; otherwise it has yet to finish asking */
    int64_t deadline_ns; /* 0 once it has been sent away */
};

typedef VECTOR(struct visitor) visitor_vector;

/* Sends away those nearest their time limit, until no more than `most` stay. */
void visitors_reduce(visitor_vector *visitors, size_t most);
void visitor_came(visitor_vector *visitors, int fd);
/* Starts its time to read an answer, or to ask again. */
void visitor_turns(visitor_vector *visitors, int fd, bool reading);
void visitor_left(visitor_vector *visitors, int fd);

/* Sends away those that are late. Returns the milliseconds until the next is, or -1. */
int visitors_expire(visitor_vector *visitors);
