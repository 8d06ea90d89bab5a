/* A log source is one recording, in a file or in memory, with the segments found in it. */
#pragma once

#include <sys/stat.h>

#include "log/segment.h"
#include "log/unpacked_files.h"
#include "util/vector.h"

#define DAMAGES_LISTED 100

/* A range of bytes that cannot be read. */
struct damage {
    uint64_t offset, bytes;
    uint64_t samples; /* at least this many samples are lost */
    int64_t after_ns; /* wall time of the last good sample before it, or 0 */
};

/*
 * Identifies a file when it is opened again. A new file can get the name or the inode of a deleted
 * one, so the first bytes are compared too.
 */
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

/* The one file descriptor that all sources of a log share. It is closed if `source` is NULL. */
struct shared_descriptor {
    const struct log_source *source;
    int fd;

    /* What frame_iterator_read_ahead last read. It stays while the descriptor is closed. */
    struct read_ahead {
        const struct log_source *source;
        uint64_t offset;
        struct buffer bytes;
    } ahead;

    /* The folder that was last searched for a renamed file: */
    char *folder;
    int64_t folder_changed_ns;
    VECTOR(struct folder_entry) entries;
};

struct log_source {
    char *path;      /* for messages; NULL for a source in memory */
    char *real_path; /* with links resolved */
    struct shared_descriptor *descriptor;
    struct file_identity identity;
    int open_result;       /* 0, or -errno once reopening has failed; -ENOENT if the file is gone */
    uint64_t lost_samples; /* samples that could not be read after that failure */
    const struct unpacked_file *unpacked; /* for a compressed file, what is read in its place */
    struct buffer memory;
    uint64_t size;
    bool had_writer; /* a recorder was writing when `size` was measured */
    uint32_t version;

    VECTOR(struct segment *) segments;
    VECTOR(struct damage) damages; /* the first DAMAGES_LISTED */
    uint64_t damage_count;         /* all damages, plus one if there are lost_samples */

    /* The state of scan.c: */
    uint64_t scanned;       /* the bytes after this offset are not yet a whole frame */
    uint64_t invalid_bytes; /* the total size of the invalid frames that were read */
    struct segment pending; /* a segment whose key frame has not come yet */
    struct segment *unfinished;
    uint64_t damage_end;
};

/*
 * Checks the file's header, and unpacks a compressed file, but does not scan it. On failure,
 * returns NULL and fills `problem`.
 */
struct log_source *log_source_open(const char *path, struct shared_descriptor *descriptor,
                                   bool looks_into_bundle, struct buffer *problem);
/*
 * Takes ownership of `bytes`, which begin with a log header. More may be added to `memory` later.
 */
struct log_source *log_source_in_memory(struct buffer bytes);
void log_source_free(struct log_source *source);

/*
 * Returns a descriptor for the file or its unpacked copy, or -errno. It finds the file also after a
 * rename within its folder. The descriptor is valid until this is called for another source, or
 * until shared_descriptor_close. After one failure, every call fails. See source_file.c.
 */
int log_source_fd(struct log_source *source);
void shared_descriptor_close(struct shared_descriptor *descriptor);
/* A quick test that opens nothing. It is false if the file has changed since it was last read. */
bool log_source_is_unchanged_file(const struct log_source *source, const struct stat *file);
bool log_source_is_same_file(const struct log_source *a, const struct log_source *b);

/* Updates `size` and `had_writer`. Returns whether the size changed. */
bool log_source_measure(struct log_source *source);
/* Whether a recorder is writing to the file now. It closes the shared descriptor. */
bool log_source_has_writer(struct log_source *source);

bool log_source_read(struct log_source *source, uint64_t offset, void *out, size_t length);
bool log_source_read_header(struct log_source *source, uint64_t offset, struct frame *frame);
/*
 * Reads the compressed payload of the frame at `offset`. Returns false if the payload is incomplete
 * or its checksum is wrong.
 */
bool log_source_read_payload(struct log_source *source, uint64_t offset, const struct frame *frame,
                             struct buffer *payload);

/* Damage that directly follows the previous damage is joined to it. */
void log_source_note_damage(struct log_source *source, struct damage damage);

/*
 * These find the segments; see scan.c. The first trusts index frames and skips the frames that they
 * cover. The second checks every byte that has not been scanned yet.
 */
void log_source_scan_indexes(struct log_source *source);
void log_source_scan_frames(struct log_source *source);

/* Iterates over the sample frames of a segment. It reads only their headers. */
struct frame_iterator {
    const struct segment *segment;
    uint64_t offset; /* of `frame` */
    struct frame frame;
    uint32_t samples_read; /* including the one in `frame` */
};

/* Starts at the schema frame. Returns false if that frame is damaged. */
bool frame_iterator_begin(struct frame_iterator *iterator, const struct segment *segment);
/* Moves to the next sample. Returns false after the last sample, or at damage. */
bool frame_iterator_next(struct frame_iterator *iterator);
/* Reads the next frames in one call, so that the file need not be opened for each sample. */
void frame_iterator_read_ahead(const struct frame_iterator *iterator);

static inline uint64_t frame_iterator_position(const struct frame_iterator *iterator)
{
    return iterator->segment->position + iterator->samples_read - 1;
}
