/* The bytes of one recording, in a file or in memory, and the chapters found in them. */
#pragma once

#include "log/segment.h"
#include "util/vector.h"

#define DAMAGES_LISTED 100

/* A stretch that cannot be read. */
struct damage {
    uint64_t offset, bytes;
    uint64_t samples; /* at least so many are lost with it */
    int64_t after_ns; /* the time of the last good sample before it, or 0 */
};

struct volume {
    char *path; /* NULL in memory */
    int fd;
    uint64_t device, inode;
    struct buffer memory;
    uint64_t size;
    uint32_t version;

    VECTOR(struct chapter *) chapters;
    VECTOR(struct damage) damages; /* the first DAMAGES_LISTED */
    uint64_t damage_count;

    /* scan.c's place: */
    uint64_t scanned;      /* what lies beyond is no whole frame yet */
    uint64_t wasted;       /* bytes read for frames that proved unsound */
    struct chapter opened; /* until its key frame comes */
    struct chapter *growing;
    uint64_t damage_end;
};

/* Returns NULL and says why; `*foreign` is then whether it is simply some other file. */
struct volume *volume_open(const char *path, bool *foreign, struct buffer *problem);
/* Takes over the bytes, which begin with a log header. More may be added to `memory` later. */
struct volume *volume_in_memory(struct buffer bytes);
void volume_free(struct volume *volume);

/* Updates `size`, and says whether it changed. */
bool volume_measure(struct volume *volume);
bool volume_has_writer(const struct volume *volume);

bool volume_read(const struct volume *volume, uint64_t offset, void *out, size_t length);
bool volume_read_header(const struct volume *volume, uint64_t offset, struct frame *frame);
/* The packed payload of the frame at `offset`, if it is all there and sound. */
bool volume_read_payload(const struct volume *volume, uint64_t offset, const struct frame *frame,
                         struct buffer *payload);

/* One that touches the last is joined to it. */
void volume_note_damage(struct volume *volume, struct damage damage);

/* scan.c. The first trusts index frames; the second checks every byte that it has not yet seen. */
void volume_skim(struct volume *volume);
void volume_scan(struct volume *volume);

/* Going through the frames of a chapter's samples, by their headers alone. */
struct walk {
    const struct chapter *chapter;
    uint64_t offset; /* of `frame` */
    struct frame frame;
    uint32_t passed; /* samples so far, with this one */
};

/* `frame` is then the opening. */
bool walk_begin(struct walk *walk, const struct chapter *chapter);
/* False after the last, or at damage. */
bool walk_next(struct walk *walk);

static inline uint64_t walk_position(const struct walk *walk)
{
    return walk->chapter->position + walk->passed - 1;
}
