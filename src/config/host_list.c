#include "config/host_list.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "config/ini_file.h"
#include "util/file.h"
#include "util/parse.h"

#define DIGITS "0123456789"
/* Enough for user@host, an IPv6 address with its zone, and ssh://user@host:port. */
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-+@:%/"
#define LONGEST_NAME 255
#define BLANKS " \t\r\n"

static const char *why_not_a_name(const char *name)
{
    const char *colon = strchr(name, ':');
    if (name[strspn(name, NAME_CHARACTERS)])
        return "a name has only letters, digits and . _ - + @ : % /";
    if (*name == '-' || strstr(name, "@-") || strstr(name, "/-"))
        return "a name cannot begin with '-'";
    /* ssh decodes %XX in a URL, and a ProxyCommand would give the result to a shell. */
    if (starts_with(name, "ssh://") && strchr(name, '%'))
        return "a name that begins with ssh:// cannot have a %";
    if (*name == '@')
        return "give @FILE an option of its own: --hosts a,b --hosts @FILE";
    if (!name[strspn(name, DIGITS)])
        return "it is only a number";
    if (colon && colon == strrchr(name, ':') && !starts_with(name, "ssh://"))
        return "for another port, write ssh://HOST:PORT";
    return strlen(name) > LONGEST_NAME ? "it is longer than 255 characters" : NULL;
}

static bool add_name(string_vector *names, const char *name, struct buffer *problem)
{
    const char *fault = why_not_a_name(name);
    if (fault) {
        buffer_printf(problem, "'%.60s' is not a host: %s", name, fault);
        return false;
    }
    vector_each(known, names)
        if (equals(*known, name))
            return true;
    if (names->count == HOST_LIMIT) {
        buffer_printf(problem,
                      "hwtop watches at most %d hosts; for more, use --serve and Prometheus",
                      HOST_LIMIT);
        return false;
    }
    vector_push(names, xstrdup(name));
    return true;
}

/* Expands one list of numbers in brackets, as Slurm and pdsh write them: gpu[01-04,09]. */
static bool add_pattern(string_vector *names, const char *pattern, struct buffer *problem)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open)
        return add_name(names, pattern, problem);
    const char *at = open + 1;
    bool is_valid = close != NULL;
    while (is_valid && !problem->length && at <= close) {
        uint64_t first = 0, last = 0;
        int width = (int)MIN(strspn(at, DIGITS), LONGEST_NAME);
        is_valid = width && scan_u64(&at, &first);
        last = first;
        if (is_valid && *at == '-')
            is_valid = strspn(++at, DIGITS) && scan_u64(&at, &last) && first <= last;
        is_valid = is_valid && (*at == ',' || at == close) && last < UINT32_MAX;
        at++;
        for (uint64_t number = first; is_valid && !problem->length && number <= last; number++) {
            char *name = xformat("%.*s%0*" PRIu64 "%s", (int)(open - pattern), pattern, width,
                                 number, close + 1);
            add_name(names, name, problem);
            free(name);
        }
    }
    if (!is_valid)
        buffer_printf(problem, "'%.60s' is not a host, or a range such as gpu[01-04,09]", pattern);
    return !problem->length;
}

/* Like strsep, but a separator in brackets does not count. */
static char *next_pattern(char **rest, const char *separators)
{
    char *start = *rest, *at = start;
    for (bool in_brackets = false; at && *at && (in_brackets || !strchr(separators, *at)); at++)
        in_brackets = *at == '[' || (in_brackets && *at != ']');
    *rest = at && *at ? at + 1 : NULL;
    if (at)
        *at = '\0';
    return start;
}

static char *without_quotes(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return trim(text + 1);
}

static size_t count_lines_with_text(const char *text)
{
    size_t count = 0;
    for (const char *line = text; line; line = next_line(line))
        count += !strchr("#\n", line[strspn(line, " \t,;")]);
    return count;
}

static void refuse_second_word(const char *word, const char *name, struct buffer *problem)
{
    buffer_printf(problem,
                  "'%.60s' follows '%.60s'; write one host on each line, and # before a comment",
                  word, name);
}

/*
 * MPI's host files, and Ansible's, have words such as slots=8 after the name. Only a file of one
 * line is a list with commas. In a longer one, a second column may hold anything.
 */
static bool add_line(string_vector *names, char *line, bool is_only_line, struct buffer *problem)
{
    const char *first = NULL;
    line[strcspn(line, "#")] = '\0';
    for (char *field; !problem->length && (field = next_pattern(&line, ",;"));) {
        char *rest = without_quotes(trim(field));
        const char *name = strsep(&rest, BLANKS);
        for (const char *word; !problem->length && (word = strsep(&rest, BLANKS));)
            if (*word && !strchr(word, '='))
                refuse_second_word(word, name, problem);
        if (!*name || problem->length)
            continue;
        if (first && !is_only_line)
            refuse_second_word(name, first, problem);
        else
            add_pattern(names, first = name, problem);
    }
    return !problem->length;
}

static bool add_file(string_vector *names, const char *path, struct buffer *problem)
{
    struct buffer text = {0}, cause = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC), number = 0;
    int result = fd < 0 ? -errno : fd_read_all(fd, &text, INI_SIZE_LIMIT);
    file_close(&fd);
    if (result < 0)
        ini_explain_error("cannot read", path, result, problem);
    else
        normalize_text(&text);
    bool has_one_line = result == 0 && count_lines_with_text(text.bytes) == 1;
    for (char *rest = text.bytes, *line; !problem->length && (line = strsep(&rest, "\n"));) {
        number++;
        if (!add_line(names, line, has_one_line, &cause))
            buffer_printf(problem, "%s:%d: %s", path, number, cause.bytes);
    }
    buffer_free(&text);
    buffer_free(&cause);
    return !problem->length;
}

static bool add_list(string_vector *names, const char *list, struct buffer *problem)
{
    char *copy = xstrdup(list), *rest = copy;
    for (const char *name; !problem->length && (name = next_pattern(&rest, "," BLANKS));)
        if (*name)
            add_pattern(names, name, problem);
    free(copy);
    return !problem->length;
}

bool host_list_add(string_vector *names, const char *argument, struct buffer *problem)
{
    struct buffer cause = {0};
    bool is_file = *argument == '@';
    if ((is_file ? add_file(names, argument + 1, &cause) : add_list(names, argument, &cause)) &&
        !names->count)
        buffer_printf(&cause, "%s names no host", is_file ? argument + 1 : "the list");
    bool is_valid = !cause.length;
    if (!is_valid)
        buffer_add_string(problem, cause.bytes);
    buffer_free(&cause);
    return is_valid;
}
