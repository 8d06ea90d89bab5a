/* What a process is doing, in one sentence. */
#pragma once

#include "ui/state/ui_state.h"

/* `details` is its row of `process_details`. Returns the style for the sentence. */
enum style describe_activity(struct buffer *out, struct shown_row process,
                             struct shown_row details);
