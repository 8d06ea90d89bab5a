/*
 * Writes a recording with two threads. One writes and the other syncs, so that neither sampling nor
 * the next write waits for a slow disk.
 */
#pragma once

#include "log/file_writer.h"

/* This many samples may wait for a stalled disk. Later ones are dropped, which leaves a gap. */
#define RECORDER_BACKLOG 256

struct recorder;

struct recorder_status {
    bool open, ended;
    uint64_t size, dropped;
    const char *failure; /* NULL if nothing has failed; valid until recorder_free */
};

/*
 * Returns at once: the writer's thread opens the file. Call it with signals blocked. `host` is as
 * in `struct log_writer`.
 */
struct recorder *recorder_start(const char *path, struct rotation rotation,
                                const struct filter *filter, const char *host);
/* Readable when the file has been opened, a notice is new, or the recorder has ended. -1 for NULL.
 */
int recorder_fd(const struct recorder *recorder);
/* Also moves the new notices, such as that the disk is full, to `notices`. */
struct recorder_status recorder_take_status(struct recorder *recorder, string_vector *notices);

/* Any thread may call this. It never waits for the disk. */
void recorder_add(struct recorder *recorder, struct snapshot *snapshot);
/* Tells the recorder to end once everything that was added is on the disk. */
void recorder_finish(struct recorder *recorder);
/* The same, after appending whole encoded segments. The recorder takes over the buffer. */
void recorder_finish_with(struct recorder *recorder, struct buffer segments);

/* Finishes, and waits up to 10 s. Afterwards the status has `ended`, a `failure`, or both. */
void recorder_wait(struct recorder *recorder);
/* Call this only after the recorder has ended. */
void recorder_free(struct recorder *recorder);
