/* The sink for --report, and for the summary that is printed when a command has ended. */
#pragma once

#include "sink/sink.h"

/* With a NULL folder it writes no file. `ascii` applies to the summary. */
struct sink *report_sink_new(struct sink_context *context, const char *folder, bool ascii);
