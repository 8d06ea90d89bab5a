/* Points in time, as people type them. */
#pragma once

#include "util/buffer.h"

#define TIME_EXAMPLES "03:14, 2026-03-02 03:14:07, -10m or +1h"

/* What a time with no date, or with a sign, refers to. All are wall times. */
struct time_context {
    int64_t first_ns, last_ns; /* a time of day is taken between these, or as close as it comes */
    int64_t near_ns;           /* and if it comes there more than once, closest to this */
    int64_t minus_from_ns, plus_from_ns;
};

/*
 * "03:14[:07[.5]]", "2026-03-02[ 03:14...]", "-10m", "+1h30m" or "@1772421247". A time is local
 * unless it ends in Z or an offset such as +01:00.
 */
bool parse_time(const char *text, const struct time_context *context, int64_t *wall_ns,
                struct buffer *problem);
