/* The one line of --check. Whatever prevents an answer is printed here too, with status 3. */
#include "app/app.h"
#include "util/unicode.h"

bool asks_for_check(int argc, char **argv)
{
    for (int i = 1; i < argc && !equals(argv[i], "--"); i++)
        if (equals(argv[i], "--check") || starts_with(argv[i], "--check="))
            return true;
    return false;
}

int print_check_line(const struct check_result *result, int run_status)
{
    static const char *const names[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    bool has_answer = run_status == 0 && result->text.length;
    enum check_status status = has_answer ? result->status : CHECK_UNKNOWN;
    struct buffer line = {0};
    buffer_printf(&line, "HWTOP %s - ", names[status]);
    add_displayable(&line, has_answer ? result->text.bytes : last_diagnostic(), !locale_is_utf8());
    /* Nagios reads what follows a bar as figures. */
    for (char *bar = line.bytes; (bar = strchr(bar, '|'));)
        *bar = '/';
    if (status != CHECK_UNKNOWN)
        buffer_printf(&line, " | critical=%zu warning=%zu notice=%zu watched=%.0fs",
                      result->counts[SEVERITY_CRITICAL], result->counts[SEVERITY_WARNING],
                      result->counts[SEVERITY_NOTICE], to_seconds(result->watched_ns));
    if (status != CHECK_UNKNOWN && result->hosts)
        buffer_printf(&line, " hosts=%zu unknown_hosts=%zu", result->hosts, result->unknown_hosts);
    buffer_add_char(&line, '\n');
    return print_and_free(&line) == 0 ? (int)status : CHECK_UNKNOWN;
}
