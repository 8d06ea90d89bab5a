/* Keeps some series while they are not drawn, so that a graph is already full when it appears. */
#pragma once

#include "model/value.h"

struct ui;

/* Call this for each live sample. */
void retain_series(struct ui *ui);
/* Call this for each visible process. Only a busy process gets series. */
void retain_process_series(struct ui *ui, struct row_pair process);
