#include "util/suggest.h"

#include <ctype.h>

#define LONGEST_NAME 127

size_t name_distance(const char *typed, const char *name)
{
    size_t width = strnlen(name, LONGEST_NAME), height = strnlen(typed, LONGEST_NAME);
    size_t edits[LONGEST_NAME + 1];
    for (size_t x = 0; x <= width; x++)
        edits[x] = x;
    for (size_t y = 0; y < height; y++) {
        size_t diagonal = edits[0]++;
        for (size_t x = 0; x < width; x++) {
            bool differs = tolower((unsigned char)typed[y]) != tolower((unsigned char)name[x]);
            size_t best = MIN(diagonal + differs, MIN(edits[x], edits[x + 1]) + 1);
            diagonal = edits[x + 1];
            edits[x + 1] = best;
        }
    }
    bool contained = MIN(width, height) > 2 && (strcasestr(name, typed) || strcasestr(typed, name));
    return contained ? MIN(edits[width], 2) : edits[width];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t distance = name_distance(suggestion->typed, name);
    if (distance > 2 + strlen(suggestion->typed) / 6)
        return;
    if (!suggestion->name || distance < suggestion->distance) {
        suggestion->name = name;
        suggestion->distance = distance;
    }
}

char *suggestion_hint(const struct suggestion *suggestion, char *out, size_t size)
{
    out[0] = '\0';
    return suggestion->name ? format_into(out, size, "; did you mean '%s'?", suggestion->name)
                            : out;
}
