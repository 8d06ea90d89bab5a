/* Parses points in time as people type them. */
#pragma once

#include "util/buffer.h"

#define TIME_EXAMPLES "03:14, 2026-03-02 03:14:07, yesterday 15:00, -10m or +1h"

/* What is needed to complete a time that has no date, no year, or a sign. All are wall times. */
struct time_context {
    /* A missing date or year is chosen to put the time in this range, or closest to it. */
    int64_t first_ns, last_ns;
    /* If several choices are in the range, the one closest to this time wins. */
    int64_t near_ns;
    /* What "-10m" and "+10m" count from. */
    int64_t minus_from_ns, plus_from_ns;

    /* Optional: */
    bool is_end; /* the time ends a range, so a date alone means the end of that day */
    /* Decides between the two occurrences of a time in an hour that the time zone repeats. */
    bool (*has_sample_at)(const void *recording, int64_t wall_ns);
    const void *recording;
};

/*
 * Accepts a date, a time of day or both: "2026-03-02 03:14:07.5", "Mar 2 3:14pm" or
 * "yesterday 15:00". Also accepts "now", "2h ago", "-10m", "+1h30m" and "@1772421247". A time is
 * local unless it names its zone.
 *
 * A local time that the clocks skipped means the moment at which they jumped. A date with a time
 * that the clocks repeated means the occurrence that was recorded. If both or neither were, it
 * means the first, or with `is_end` the second.
 */
bool parse_time(const char *text, const struct time_context *context, int64_t *wall_ns,
                struct buffer *problem);
