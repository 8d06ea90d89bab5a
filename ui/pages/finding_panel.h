/* Findings in words: the overview's panel, the lines on other pages, and the count in the header.
 */
#pragma once

#include "ui/state/ui_state.h"

#define MOST_FINDINGS_SHOWN 12
/* On a lower screen the overview's panel may have no border, so the header counts the findings. */
#define HEIGHT_FOR_FINDINGS_BORDER 28

struct finding_panel {
    const struct row *findings[MOST_FINDINGS_SHOWN]; /* the most serious first */
    int lines[MOST_FINDINGS_SHOWN];                  /* of each; 0 if it does not fit */
    size_t count;                                    /* of all, shown or not */
    int height;                                      /* 0 if there is no finding */
    bool has_border;
};

/*
 * Chooses what fits in `room`. The most serious finding is shown whole if it can be, and the others
 * follow until the text has `usual_lines`.
 */
void finding_panel_plan(struct finding_panel *panel, struct ui *ui, struct rect room,
                        int usual_lines, bool wants_border);
void finding_panel_draw(const struct finding_panel *panel, struct ui *ui, struct rect rect);

/* Draws the findings about the filter's processes and their cgroups. It shrinks `*rect`. */
void draw_findings_of(struct ui *ui, const struct filter *filter, struct rect *rect);
/* Writes "× 2 findings" if there are any. A click on it opens the most serious one. */
void pen_finding_count(struct ui *ui, struct pen *pen);
