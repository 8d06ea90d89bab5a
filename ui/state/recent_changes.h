/* For --highlight-changes: which processes are new, and the last rows of those that have ended. */
#pragma once

#include "model/snapshot.h"
#include "model/value.h"

struct ui;

struct ended_process {
    struct row *row;
    int64_t ended_ns; /* the time of the first sample without it */
};

struct recent_changes {
    struct table *processes; /* of the latest sample, without the added rows */
    int64_t sampled_ns;      /* the time of that sample */
    VECTOR(struct ended_process) ended;
};

/* Takes a reference to a sample. Returns one that also has the processes that ended lately. */
struct snapshot *add_ended_processes(struct ui *ui, struct snapshot *sample);
/* Call this before a jump in time. */
void recent_changes_free(struct recent_changes *changes);

enum process_news {
    NEWS_NONE,
    NEWS_STARTED,
    NEWS_ENDED
};

enum process_news news_of_process(struct ui *ui, struct row_pair process);
