/*
 * Writing a recording on threads of its own: one writes and one syncs, so that neither sampling nor
 * the next write waits for a slow disk.
 */
#pragma once

#include "log/file_writer.h"

/* Samples that may wait for a stalled disk. Later ones are dropped, and leave a gap. */
#define RECORDER_BACKLOG 256

struct recorder;

struct recorder_status {
    bool open, ended;
    uint64_t size, dropped;
    const char *failure; /* NULL while all is well; valid while the recorder is */
};

/* Returns at once; the file is opened on the worker. Start it with signals blocked. */
struct recorder *recorder_start(const char *path, struct rotation rotation,
                                const struct filter *filter);
/* Readable when it has opened its file, when it has a notice, and when it has ended. */
int recorder_fd(const struct recorder *recorder);
/* Also prints the new notices, such as that a file was deleted, on stderr. */
struct recorder_status recorder_status(struct recorder *recorder);
/* For a screen: adds the new notices to `notices` and prints nothing. */
struct recorder_status recorder_take_status(struct recorder *recorder, string_vector *notices);

/* From any thread. */
void recorder_add(struct recorder *recorder, struct snapshot *snapshot);
/* Takes over whole segments to append, and then finishes. */
void recorder_finish_with(struct recorder *recorder, struct buffer segments);
/* It ends once all that was added is on the disk. */
void recorder_finish(struct recorder *recorder);

/* Finishes, and waits a few seconds for that. Afterwards there is always an outcome. */
struct recorder_status recorder_wait(struct recorder *recorder);
/* Only after it has ended. */
void recorder_free(struct recorder *recorder);
