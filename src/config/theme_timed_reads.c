#include "config/theme_timed_reads.h"

/* The answer is the names, each with its final NUL. */
static int list_themes(const char *unused, struct buffer *answer)
{
    string_vector names = {0};
    theme_names(&names);
    vector_each(name, &names)
        buffer_add(answer, *name, strlen(*name) + 1);
    strings_free(&names);
    return 0;
}

void theme_names_timed(struct timed_calls *calls, string_vector *names)
{
    struct buffer answer = {0};
    if (timed_call_run(calls, list_themes, "", &answer) == CALL_TIMED_OUT)
        for (const struct built_in_theme *theme = built_in_themes; theme->name; theme++)
            vector_push(names, xstrdup(theme->name));
    for (size_t at = 0; at < answer.length; at += strlen(answer.bytes + at) + 1)
        vector_push(names, xstrdup(answer.bytes + at));
    buffer_free(&answer);
}

/* The answer is a struct theme and then the first warning, if any. On failure, it is the problem.
 */
static int read_theme(const char *name, struct buffer *answer)
{
    struct theme theme;
    string_vector warnings = {0};
    bool loaded = theme_load(&theme, name, &warnings, answer);
    if (loaded) {
        buffer_add(answer, &theme, sizeof theme);
        buffer_add_string(answer, warnings.count ? warnings.items[0] : "");
    }
    strings_free(&warnings);
    return loaded ? 0 : -ENOENT;
}

bool theme_load_timed(struct timed_calls *calls, struct theme *theme, const char *name,
                      string_vector *warnings, struct buffer *problem)
{
    struct buffer answer = {0};
    int result = timed_call_run(calls, read_theme, name, &answer);
    if (result == CALL_TIMED_OUT) {
        buffer_printf(problem, "The file of theme '%s' does not answer; try again", name);
    } else if (result < 0) {
        buffer_add_string(problem, answer.bytes);
    } else {
        memcpy(theme, answer.bytes, sizeof *theme);
        if (answer.length > sizeof *theme)
            vector_push(warnings, xstrdup(answer.bytes + sizeof *theme));
    }
    buffer_free(&answer);
    return result == 0;
}
