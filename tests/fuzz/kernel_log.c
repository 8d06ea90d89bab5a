/* A libFuzzer target for the kernel's log. The input is one record of /dev/kmsg. */
#include "backends/kernel_log/patterns.h"
#include "backends/kernel_log/record.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = xformat("%.*s", (int)size, size ? (const char *)data : "");
    struct log_record record;
    struct log_message message;
    if (log_record_parse(line, &record) && log_message_parse(record.text, &message)) {
        require(record.time_ns >= 0 && message.pid >= 0 && message.number >= 0);
        require(!strchr(message.device, ' '));
        require(message.pattern->effect != IS_PROBLEM || (message.severity && *message.problem));
    }
    free(line);
    return 0;
}
