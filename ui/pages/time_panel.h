/* The job page's upper panel: a bar for each process, whose parts add up to its main thread's time.
 */
#pragma once

#include "query/job_time.h"
#include "ui/state/ui_state.h"

struct time_panel {
    struct list *list;       /* of JOB_TABLE; the page owns it */
    job_member_vector lines; /* a line with pid 0 stands for all workers */
    bool shows_workers;
    int selected_pid;
    size_t selected, top;
    int rows_shown;
};

/* Makes the lines from the members of one job. They are valid as long as the snapshot shown. */
void time_panel_update(struct time_panel *panel, const job_member_vector *members);
int time_panel_height(const struct time_panel *panel);
/* `absence` is shown if there are no lines. */
void time_panel_draw(struct ui *ui, struct time_panel *panel, struct rect rect,
                     const char *absence);
void time_panel_select(struct time_panel *panel, size_t line);
/* Returns false if the action is not one for this panel. */
bool time_panel_handle(struct ui *ui, struct time_panel *panel, enum action action);
