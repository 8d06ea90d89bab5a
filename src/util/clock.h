/* Clocks, in nanoseconds. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "util/base.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define DAY (86400 * SECOND)
#define TIME_LIMIT (INT64_MAX / 2) /* so that the sum of two times cannot overflow */

/* Returns -errno for a clock that does not exist, such as that of a process that has ended. */
int64_t clock_ns(clockid_t clock);

static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline double to_seconds(int64_t ns)
{
    return (double)ns / (double)SECOND;
}

static inline struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

/* Initialises a condition whose pthread_cond_timedwait takes a time of the monotonic clock. */
void monotonic_condition_init(pthread_cond_t *condition);

#define TIME_TEXT_SIZE 40

/* Reads what format_utc() wrote, to the second. */
bool parse_utc(const char *text, int64_t *wall_ns);

/* Each returns `out`. The first two write RFC 3339 with milliseconds, in UTC or the local zone. */
char *format_utc(char out[TIME_TEXT_SIZE], int64_t wall_ns);
char *format_zoned(char out[TIME_TEXT_SIZE], int64_t wall_ns);
char *format_local(char out[TIME_TEXT_SIZE], const char *pattern, int64_t wall_ns)
    __attribute__((format(strftime, 2, 0)));
