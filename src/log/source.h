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
struct shared_descriptor {
    const struct log_source *source;
    int fd;

    /* The folder that was last searched for a renamed file: */
    char *folder;
    int64_t folder_changed_ns;
    VECTOR(struct folder_entry) entries;
};

struct log_source {
    char *path;      /* for messages; NULL in memory */
    char *real_path; /* with links resolved */
    struct shared_descriptor *descriptor;
    struct file_identity identity;
    int open_result;       /* why the file could not be opened again; ENOENT if it is gone */
    uint64_t lost_samples; /* that were wanted after that error */
    struct buffer memory;
    uint64_t size;
    bool had_writer; /* when `size` was measured */
    uint32_t version;

    VECTOR(struct segment *) segments;
    VECTOR(struct damage) damages; /* the first DAMAGES_LISTED */
    uint64_t damage_count;         /* one more if there are lost_samples */

    /* scan.c's place: */
    uint64_t scanned;       /* what lies beyond is no whole frame yet */
    uint64_t invalid_bytes; /* bytes read for frames that proved unsound */
    struct segment pending; /* until its key frame comes */
    struct segment *unfinished;
    uint64_t damage_end;
};

/* Returns NULL and says why; `*foreign` is then whether it is simply some other file. */
struct log_source *log_source_open(const char *path, struct shared_descriptor *descriptor,
                                   struct buffer *problem);
/* Takes over the bytes, which begin with a log header. More may be added to `memory` later. */
struct log_source *log_source_in_memory(struct buffer bytes);
void log_source_free(struct log_source *source);

/*
 * volume_file.c. Opens the file if need be, also after a rename within its folder. The descriptor
 * lasts until another volume's is asked for, or until open_volume_close. -1 sets `error` for good.
 */
int log_source_fd(struct log_source *source);
void shared_descriptor_close(struct shared_descriptor *descriptor);
/* A quick test, which opens nothing. It is false for a file that has grown since it was read. */
bool log_source_is_unchanged_file(const struct log_source *source, const struct stat *file);
bool log_source_is_same_file(const struct log_source *a, const struct log_source *b);

/* Updates `size`, and says whether it changed. */
bool log_source_measure(struct log_source *source);
/* Leaves no file open. */
bool log_source_has_writer(struct log_source *source);

bool log_source_read(struct log_source *source, uint64_t offset, void *out, size_t length);
bool log_source_read_header(struct log_source *source, uint64_t offset, struct frame *frame);
/* The packed payload of the frame at `offset`, if it is all there and sound. */
bool log_source_read_payload(struct log_source *source, uint64_t offset, const struct frame *frame,
                             struct buffer *payload);

/* One that touches the last is joined to it. */
void log_source_note_damage(struct log_source *source, struct damage damage);

/* scan.c. The first trusts index frames; the second checks every byte that it has not yet seen. */
void log_source_scan_indexes(struct log_source *source);
void log_source_scan_frames(struct log_source *source);

/* Going through the frames of a chapter's samples, by their headers alone. */
struct frame_iterator {
    const struct segment *segment;
    uint64_t offset; /* of `frame` */
    struct frame frame;
    uint32_t samples_read; /* samples so far, with this one */
};

/* `frame` is then the opening. */
bool frame_iterator_begin(struct frame_iterator *iterator, const struct segment *segment);
/* False after the last, or at damage. */
bool frame_iterator_next(struct frame_iterator *iterator);

static inline uint64_t frame_iterator_position(const struct frame_iterator *iterator)
{
    return iterator->segment->position + iterator->samples_read - 1;
}
