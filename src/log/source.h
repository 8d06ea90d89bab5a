/* The bytes of one recording, in a file or in memory, and the chapters found in them. */
#pragma once

#include <sys/stat.h>

#include "log/segment.h"
#include "util/vector.h"

#define DAMAGES_LISTED 100

/* A stretch that cannot be read. */
struct damage {
    uint64_t offset, bytes;
    uint64_t samples; /* at least so many are lost with it */
    int64_t after_ns; /* the time of the last good sample before it, or 0 */
};

/* A new file can get the name or the inode of a deleted one, so the first bytes are compared. */
struct file_identity {
    uint64_t device, inode;
    int64_t changed_ns;
    char start[LOG_HEADER_SIZE + FRAME_HEADER_SIZE];
    size_t start_length;
};

struct folder_entry {
    uint64_t inode;
    char *path;
};

/* The one descriptor that the volumes of a log share. A zeroed one is closed. */
struct open_volume {
    const struct volume *volume;
    int fd;

    /* The folder that was last searched for a renamed file: */
    char *folder;
    int64_t folder_changed_ns;
    VECTOR(struct folder_entry) listing;
};

struct volume {
    char *path;      /* for messages; NULL in memory */
    char *real_path; /* with links resolved */
    struct open_volume *open;
    struct file_identity identity;
    int error;             /* why the file could not be opened again; ENOENT if it is gone */
    uint64_t lost_samples; /* that were wanted after that error */
    struct buffer memory;
    uint64_t size;
    bool had_writer; /* when `size` was measured */
    uint32_t version;

    VECTOR(struct chapter *) chapters;
    VECTOR(struct damage) damages; /* the first DAMAGES_LISTED */
    uint64_t damage_count;         /* one more if there are lost_samples */

    /* scan.c's place: */
    uint64_t scanned;      /* what lies beyond is no whole frame yet */
    uint64_t wasted;       /* bytes read for frames that proved unsound */
    struct chapter opened; /* until its key frame comes */
    struct chapter *growing;
    uint64_t damage_end;
};

/* Returns NULL and says why; `*foreign` is then whether it is simply some other file. */
struct volume *volume_open(const char *path, struct open_volume *open, bool *foreign,
                           struct buffer *problem);
/* Takes over the bytes, which begin with a log header. More may be added to `memory` later. */
struct volume *volume_in_memory(struct buffer bytes);
void volume_free(struct volume *volume);

/*
 * volume_file.c. Opens the file if need be, also after a rename within its folder. The descriptor
 * lasts until another volume's is asked for, or until open_volume_close. -1 sets `error` for good.
 */
int volume_fd(struct volume *volume);
void open_volume_close(struct open_volume *open);
/* A quick test, which opens nothing. It is false for a file that has grown since it was read. */
bool volume_is_unchanged_file(const struct volume *volume, const struct stat *file);
bool volume_is_same_file(const struct volume *a, const struct volume *b);

/* Updates `size`, and says whether it changed. */
bool volume_measure(struct volume *volume);
/* Leaves no file open. */
bool volume_has_writer(struct volume *volume);

bool volume_read(struct volume *volume, uint64_t offset, void *out, size_t length);
bool volume_read_header(struct volume *volume, uint64_t offset, struct frame *frame);
/* The packed payload of the frame at `offset`, if it is all there and sound. */
bool volume_read_payload(struct volume *volume, uint64_t offset, const struct frame *frame,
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
