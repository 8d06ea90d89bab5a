/* Showing the past: a replay, or the rewind buffer of a live run. */
#pragma once

#include "model/timeline.h"
#include "ui/term/canvas.h"

struct ui;

struct playback {
    struct timeline *timeline;
    bool is_replay;
    bool in_history;   /* what is shown comes from the timeline */
    uint64_t position; /* of what is shown, live too */
    int64_t steps;     /* asked for and not yet taken, so that a held key costs one seek a frame */
    int graph_length_read; /* how many samples the graphs were given before it */

    bool playing;
    int speed;         /* steps above or below real time */
    int64_t played_ns; /* monotonic: up to when it has played */

    /* The worst event of the latest sample that had any, as far back as the graphs go: */
    char event[512];
    enum severity event_severity;
    uint64_t event_position;
    int64_t event_ns;

    VECTOR(struct timeline_bucket) buckets;
    struct time_range bucket_range;
    uint64_t bucket_revision;
};

/* Shows a sample, or if that is lost the nearest, and stops playing. */
void playback_seek(struct ui *ui, uint64_t position, enum direction direction);
/* Takes the steps that are waiting, and plays on. */
void playback_advance(struct ui *ui);
/* Gives a past to graphs that have just appeared. Returns whether to draw again. */
bool playback_fill_graphs(struct ui *ui);
void playback_go_live(struct ui *ui);
/* Until the next sample is to be played; -1 if none is. */
int playback_wait_ms(struct ui *ui);
double playback_speed(const struct playback *playback);

/* timeline_bar.c: each takes its lines off the rectangle. */
void draw_timeline(struct ui *ui, struct rect *rect);
void draw_last_event(struct ui *ui, struct rect *rect);
void click_timeline(struct ui *ui, size_t column);
struct symbol severity_symbol(enum severity severity);
enum style severity_style(enum severity severity);
