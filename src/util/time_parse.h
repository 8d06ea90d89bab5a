/* Points in time, as people type them. */
#pragma once

#include "util/buffer.h"

#define TIME_EXAMPLES "03:14, 2026-03-02 03:14:07, yesterday 15:00, -10m or +1h"

/* What a time with no date, or with a sign, refers to. All are wall times. */
struct time_context {
    int64_t first_ns, last_ns; /* a time of day is taken between these, or as close as it comes */
    int64_t near_ns;           /* and if it comes there more than once, closest to this */
    int64_t minus_from_ns, plus_from_ns;

    /* Optional: */
    int64_t now_ns; /* for "today" and the like; 0 reads the clock */
    bool is_end;    /* of a range: a date alone then means the end of that day */
    /* Chooses between the two occurrences of a time in an hour that the zone repeats. */
    bool (*has_sample_at)(const void *recording, int64_t wall_ns);
    const void *recording;
};

/*
 * A date, a time of day or both: "2026-03-02 03:14:07.5", "Mar 2 3:14pm", "yesterday 15:00". Also
 * "now", "2h ago", "-10m", "+1h30m" or "@1772421247". A time is local unless it names its zone.
 *
 * A local time that the zone skipped means the moment at which the clocks jumped. With a date, one
 * that the zone repeated means its first occurrence in the recording, or with `is_end` its last.
 */
bool parse_time(const char *text, const struct time_context *context, int64_t *wall_ns,
                struct buffer *problem);
