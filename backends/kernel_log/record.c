#include "backends/kernel_log/record.h"

#include <ctype.h>

#include "util/clock.h"
#include "util/parse.h"

/* The priority is the facility times 8, plus the level. No process can write with facility 0. */
#define FIRST_USER_PRIORITY 8

/* The kernel writes "\xNN" for a backslash, a control character and each byte above ASCII. */
static void unescape(const char *in, char out[RECORD_TEXT_SIZE])
{
    size_t length = 0;
    while (*in && length < RECORD_TEXT_SIZE - 1) {
        bool is_escape = starts_with(in, "\\x") && isxdigit((unsigned char)in[2]) &&
                         isxdigit((unsigned char)in[3]);
        long byte = is_escape ? strtol((char[]){in[2], in[3], '\0'}, NULL, 16) : *in;
        out[length++] = (char)(byte ? byte : ' ');
        in += is_escape ? 4 : 1;
    }
    out[length] = '\0';
}

static bool scan_field(const char **cursor, uint64_t *value)
{
    return isdigit((unsigned char)**cursor) && scan_u64(cursor, value) && scan_literal(cursor, ",");
}

bool log_record_parse(const char *line, struct log_record *record)
{
    const char *flag = line, *end_of_header = strchr(line, ';');
    uint64_t priority, microseconds;
    if (!end_of_header || !scan_field(&flag, &priority) || !scan_field(&flag, &record->sequence) ||
        !scan_field(&flag, &microseconds) || microseconds > TIME_LIMIT / MICROSECOND)
        return false;
    record->time_ns = (int64_t)microseconds * MICROSECOND;
    /* A continuation, with the flag c or +, can start with a path that a user has chosen. */
    record->is_kernel_message = priority < FIRST_USER_PRIORITY && *flag == '-';
    unescape(end_of_header + 1, record->text);
    return true;
}
