/* The periods that the screen summarises: the whole timeline, and the range that is marked. */
#pragma once

#include "config/theme.h"
#include "ui/state/period_scan.h"

struct ui;

struct mark {
    uint64_t position;
    int64_t wall_ns;
};

struct periods {
    struct period_scan *whole;
    struct period_scan *narrow;     /* of the marked range, or of the container that is open */
    bool wants_whole, wants_narrow; /* the last drawing showed them */
    bool has_read_whole;

    struct mark marks[2]; /* with two, the earlier is first */
    int mark_count;

    enum load_kind timeline_load; /* what the timeline shows */

    enum direction pending; /* of a jump to an incident that waits for the reading; or 0 */
    struct row *visited;    /* the incident of the last jump, until the user does something else */
};

void periods_free(struct periods *periods);

/* These start the reading if need be. They return NULL if the timeline has no sample. */
struct period_scan *whole_period(struct ui *ui);
/* The marked range or else the whole timeline, narrowed to the container that is open. */
struct period_scan *chosen_period(struct ui *ui);

/* Reads samples until the monotonic time `until_ns`. Returns whether it did anything. */
bool periods_work(struct ui *ui, int64_t until_ns);

/* Goes to the next or the previous incident, as soon as enough of the timeline has been read. */
void go_to_incident(struct ui *ui, enum direction direction);
/* Cancels a jump that is waiting, and forgets the incident of the last one. */
void forget_incident(struct periods *periods);

/* Of the timeline's columns. With one mark, the range ends at the sample shown. */
bool is_column_marked(const struct ui *ui, size_t column);

/* "CPU", "memory", "disk" or "cards" */
const char *load_name(enum load_kind kind);
enum style load_style(enum load_kind kind);
/* The load of the whole timeline in `count` columns: each from 0 to 1, or NAN. */
void load_shares(struct ui *ui, enum load_kind kind, double *shares, size_t count);
