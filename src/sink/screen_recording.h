/*
 * The sink that stores samples for a screen whose source cannot seek. It fills the rewind buffer,
 * and writes the files of --record and of the keys that record and save.
 */
#pragma once

#include "log/rewind.h"
#include "sink/record_sink.h"
#include "ui/ui.h"

struct screen_recording {
    struct sink sink;
    struct ui *ui; /* the caller sets this while the screen is open */
    struct rewind rewind;
    struct timed_calls *timed_calls;
    string_vector failures; /* repeated as warnings when the screen has closed */

    struct recorder *recorder;
    char *recording_path;
    bool has_fixed_path; /* from --record */
    struct rotation rotation;
    uint64_t recorded_bytes; /* the size of its file */
    bool is_stopping, has_warned_of_gap;

    struct recorder *saver; /* writes the rewind buffer to a file */
    char *saving_path;
    struct buffer unsaved; /* the rewind buffer as it was when the key was pressed */

    /* The key was pressed, but the search for a free file name has not returned yet. */
    bool recording_needs_name, saving_needs_name;
};

/* With a `path`, recording begins at the start. `rewind_size` is in bytes. */
struct screen_recording *screen_recording_new(struct sink_context *context, const char *path,
                                              struct rotation rotation, uint64_t rewind_size);

void screen_recording_toggle(struct screen_recording *recording);
void screen_recording_save_rewind(struct screen_recording *recording);
