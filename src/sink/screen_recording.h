/* What a live screen keeps of its samples: the rewind buffer, and the files of `r` and `w`. */
#pragma once

#include "app/app.h"
#include "log/rewind.h"
#include "ui/ui.h"
#include "util/timed_call.h"

struct keeping {
    struct app *app;
    struct timed_calls *timed_calls;
    struct rewind rewind;
    char *recording_to, *saving_to;
    bool stopping, told_of_drops;
    struct recorder *saver; /* of the rewind buffer */

    /* A file is asked for, but the folder has not yet answered which name is free. */
    bool recording_needs_name, saving_needs_name;
    struct buffer unsaved; /* the rewind buffer as it was when it was asked for */
};

void keeping_init(struct keeping *keeping, struct app *app, struct timed_calls *timed_calls);
/* Waits for a buffer that is being written. Returns the exit status. */
int keeping_end(struct keeping *keeping);

void keeping_toggle_recording(struct keeping *keeping, struct ui *ui);
void keeping_save_rewind(struct keeping *keeping, struct ui *ui);
/* Tells the screen how both are going. */
void keeping_report(struct keeping *keeping, struct ui *ui);
