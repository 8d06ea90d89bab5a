/* The parts of the Summary tab. */
#pragma once

#include "ui/pages/pages.h"

/* summary_loads.c: the machine's load along the whole timeline. It shrinks `*rect`. */
void draw_summary_loads(struct ui *ui, struct period_scan *chosen, const struct row *selected,
                        struct rect *rect);
/* A local time with as much of the date and the seconds as the timeline's length calls for. */
char *format_on_timeline(char out[TIME_TEXT_SIZE], struct time_range range, int64_t wall_ns);

/* incident_list.c */

/* The height at which draw_incident_list() shows every incident in full. */
int incident_list_height(struct ui *ui, const struct list *list, int width);
/* Returns the panel, for notes on its borders. */
struct panel draw_incident_list(struct ui *ui, struct list *list, struct rect rect, bool focused);
