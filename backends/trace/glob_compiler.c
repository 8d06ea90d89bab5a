#include "backends/trace/glob_compiler.h"

#include <fnmatch.h>

#include "backends/trace/tracing.h"
#include "util/parse.h"

#define ASCII_END 128

/* The length of a class such as "[:digit:]", or 0. */
static size_t class_length(const char *text)
{
    size_t letters = starts_with(text, "[:") ? strspn(text + 2, "abcdefghijklmnopqrstuvwxy") : 0;
    return letters && starts_with(text + 2 + letters, ":]") ? letters + 4 : 0;
}

/*
 * The length of the "[...]" that starts here. It is 0 for an unusual one: a bracket that is not
 * closed, a collating symbol, an equivalence class, or a malformed class.
 */
static size_t bracket_length(const char *bracket)
{
    const char *first = bracket + 1 + (bracket[1] == '!' || bracket[1] == '^'), *at = first;
    while (*at && (*at != ']' || at == first)) {
        if (at[0] != '[' || !at[1] || !strchr(":.=", at[1]))
            at += at[0] == '\\' && at[1] ? 2 : 1;
        else if (class_length(at) && at[-1] != '-')
            at += class_length(at);
        else
            return 0;
    }
    return *at ? (size_t)(at + 1 - bracket) : 0;
}

/* fnmatch says which characters a `?` or a "[...]" stands for, so that it and the filter agree. */
static void accept_wildcard(struct glob_group *group, uint64_t bit, const char *text, size_t length)
{
    char *wildcard = xformat("%.*s", (int)length, text);
    for (int byte = 1; byte < ASCII_END; byte++)
        if (fnmatch(wildcard, (char[]){(char)byte, '\0'}, 0) == 0)
            group->accepts[byte] |= bit;
    free(wildcard);
}

/* A glob that is given up gets no end bit, so it never matches. */
bool name_globs_add(struct name_globs *globs, const char *glob)
{
    struct glob_group *group = &globs->groups[globs->count / GLOBS_IN_A_GROUP];
    uint64_t bit = BIT(globs->count++ % GLOBS_IN_A_GROUP * TASK_NAME_SIZE);
    bool is_complete = true;
    group->start |= bit;
    for (int items = 0; *glob;) {
        if (*glob == '*') {
            group->stars |= bit;
            glob++;
            continue;
        }
        if (++items == TASK_NAME_SIZE) /* no name is this long */
            return true;
        bit <<= 1;
        if (*glob == '?' || *glob == '[') {
            size_t length = *glob == '?' ? 1 : bracket_length(glob);
            if (!length)
                return false;
            accept_wildcard(group, bit, glob, length);
            is_complete = false;
            glob += length;
            continue;
        }
        glob += *glob == '\\';
        if (!*glob) /* fnmatch matches nothing with a backslash at the end */
            return true;
        group->accepts[(uint8_t)*glob++] |= bit;
    }
    group->end |= bit;
    return is_complete;
}

bool filter_can_be_traced(const struct filter *filter)
{
    name_pattern_vector patterns = {0};
    size_t globs = 0;
    vector_each(name, &filter->names)
        name_patterns_add(&patterns, *name);
    vector_each(pattern, &patterns)
        globs += pattern->is_glob;
    name_patterns_free(&patterns);
    return globs <= GLOB_LIMIT;
}
