/* Shows earlier samples: those of a replay, or of a live run's rewind buffer. */
#pragma once

#include "model/timeline.h"

struct ui;

struct playback {
    struct timeline *timeline;
    bool is_replay;
    bool in_history;   /* the sample shown comes from the timeline */
    uint64_t position; /* of the sample shown, also when that is live */
    size_t live_depth; /* how many steps `back` could take before the user left the live screen */
    /* Steps that wait for the next drawing, so that a key held down costs one seek for each. */
    int64_t steps;
    int graph_length_read; /* how many earlier samples were read for the graphs at the last seek */

    bool playing;
    int speed;         /* steps above or below real time */
    int64_t played_ns; /* the monotonic time that playing has caught up with */

    /* The worst event of the last sample that had one. Only the graphs' samples are searched. */
    char event[512];
    enum severity event_severity;
    uint64_t event_position;
    int64_t event_ns;

    /* The columns of the timeline bar, and the range and revision that they were made for. */
    VECTOR(struct timeline_bucket) buckets;
    struct time_range bucket_range;
    uint64_t bucket_revision;
};

/* True in the rewind buffer and in any replay, even one that has no sample. */
bool shows_history(struct ui *ui);
struct time_range playback_range(const struct ui *ui);
/* Why the timeline has no sample. */
const char *why_no_history(const struct ui *ui);
/* These give false, with a message on the screen, if the timeline has no sample, or not this one.
 */
bool require_history(struct ui *ui);
bool require_position(struct ui *ui, uint64_t position);
/* False in history, with a warning that starts with `refusal`, such as "Nothing can be traced". */
bool require_live(struct ui *ui, const char *refusal);

/* Stops playing, and shows a sample. If that sample is damaged, it shows the nearest one. */
void playback_seek(struct ui *ui, uint64_t position, enum direction direction);
void playback_go_live(struct ui *ui);
/* Takes the steps that are waiting, or else plays the samples that are due. */
void playback_advance(struct ui *ui);
/* Reads earlier samples for graphs that have just appeared. Returns whether to draw again. */
bool playback_fill_graphs(struct ui *ui);
/* The time until the next sample is to be played; -1 if none is. */
int playback_wait_ms(struct ui *ui);

/* Fills `buckets` for a timeline of this width. */
void playback_divide(struct ui *ui, size_t width);
/* The last of those columns that the sample at this position covers. */
size_t playback_column(const struct playback *playback, uint64_t position);

/* 1 is real time. */
double playback_speed(const struct playback *playback);
void playback_change_speed(struct playback *playback, int steps);
