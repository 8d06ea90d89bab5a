#include "util/clock.h"

#include <errno.h>

int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        return -errno;
    return now.tv_sec * SECOND + now.tv_nsec;
}

void monotonic_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

char *format_utc(char out[TIME_TEXT_SIZE], int64_t wall_ns)
{
    time_t seconds = wall_ns / SECOND;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t length = strftime(out, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    format_into(out + length, TIME_TEXT_SIZE - length, ".%03dZ",
                (int)(wall_ns % SECOND / MILLISECOND));
    return out;
}

char *format_zoned(char out[TIME_TEXT_SIZE], int64_t wall_ns)
{
    char time[TIME_TEXT_SIZE], zone[TIME_TEXT_SIZE];
    if (strlen(format_local(zone, "%z", wall_ns)) != strlen("+0000") || equals(zone, "+0000"))
        return format_utc(out, wall_ns);
    return format_into(out, TIME_TEXT_SIZE, "%s.%03d%.3s:%s", format_local(time, "%FT%T", wall_ns),
                       (int)(wall_ns % SECOND / MILLISECOND), zone, zone + 3);
}

bool parse_utc(const char *text, int64_t *wall_ns)
{
    struct tm parts = {0};
    time_t seconds = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) ? timegm(&parts) : -1;
    bool is_valid = seconds >= 0 && seconds < INT64_MAX / SECOND;
    *wall_ns = is_valid ? seconds * SECOND : 0;
    return is_valid;
}

char *format_local(char out[TIME_TEXT_SIZE], const char *pattern, int64_t wall_ns)
{
    time_t seconds = wall_ns / SECOND;
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    out[strftime(out, TIME_TEXT_SIZE, pattern, &parts)] = '\0';
    return out;
}
