/* Findings on the screen: the overview's line, and the way from a finding to what shows it. */
#pragma once

#include "ui/state.h"

/* The most serious within the screen's scope. It takes its lines off the rectangle. */
void draw_finding_line(struct ui *ui, struct rect *rect);
/* Opens the page that shows it, in the sample shown. */
void open_finding(struct ui *ui, const struct row *finding);
