#include "app/messages.h"

#include <errno.h>
#include <unistd.h>

#include "util/file.h"
#include "util/unicode.h"

static char message[2048];
static const char *current_subject;

void set_diagnostic_subject(const char *subject)
{
    current_subject = subject;
}

const char *last_diagnostic(void)
{
    return message;
}

int print_diagnostic(int status, const char *format, ...)
{
    FORMAT_ARGUMENTS(message, format);

    struct buffer safe = {0};
    if (current_subject) {
        add_displayable(&safe, current_subject, !locale_is_utf8());
        buffer_add_string(&safe, ": ");
    }
    add_displayable(&safe, message, !locale_is_utf8());
    fprintf(stderr, "hwtop: %s\n", safe.bytes);
    buffer_free(&safe);
    return status;
}

int print_problem(int status, struct buffer *problem)
{
    print_diagnostic(status, "%s", problem->bytes);
    buffer_free(problem);
    return status;
}

void print_warnings(const string_vector *lines)
{
    vector_each(line, lines)
        print_diagnostic(0, "%s", *line);
}

int print_and_free(struct buffer *out)
{
    int result = fd_write_all(STDOUT_FILENO, out->bytes, out->length);
    buffer_free(out);
    return result == 0 || result == -EPIPE
               ? 0
               : print_diagnostic(EXIT_FAILURE, "cannot write the output: %s", strerror(-result));
}
