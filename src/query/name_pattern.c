#include "query/name_pattern.h"

#include <fnmatch.h>

#include "util/parse.h"

#define NAME_LENGTH 15 /* the kernel cuts a program's name to this many bytes */

static bool is_glob(const char *text)
{
    const char *bracket = strchr(text, '[');
    return strpbrk(text, "*?") || (bracket && strchr(bracket, ']'));
}

void name_patterns_add(name_pattern_vector *patterns, const char *typed)
{
    bool is_list = strchr(typed, ',');
    vector_push(patterns, (struct name_pattern){xstrdup(typed), !is_list && is_glob(typed)});
    char *copy = xstrdup(typed), *rest = copy;
    for (const char *item; is_list && (item = next_item(&rest));)
        vector_push(patterns, (struct name_pattern){xstrdup(item), is_glob(item)});
    free(copy);
}

void name_patterns_free(name_pattern_vector *patterns)
{
    vector_each(pattern, patterns)
        free(pattern->text);
    vector_free(patterns);
}

static bool match(const name_pattern_vector *patterns, const char *name, size_t length)
{
    vector_each(pattern, patterns)
        if (strncmp(name, pattern->text, length) == 0 ||
            (pattern->is_glob && fnmatch(pattern->text, name, 0) == 0))
            return true;
    return false;
}

bool name_patterns_match(const name_pattern_vector *patterns, const char *name)
{
    return match(patterns, name, NAME_LENGTH);
}

bool name_patterns_match_title(const name_pattern_vector *patterns, const struct text *name,
                               const struct text *title)
{
    return title && title != name && match(patterns, title->bytes, title->length + 1);
}
