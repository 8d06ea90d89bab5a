#include "sink/sink.h"

void sink_warn(const struct sink *sink, const char *format, ...)
{
    char message[2048];
    FORMAT_ARGUMENTS(message, format);
    sink->context->warn(sink->context->warn_context, message);
}
