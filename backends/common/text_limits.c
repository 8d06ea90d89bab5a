#include "backends/common/text_limits.h"

#define LONGEST_CHARACTER 4

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

void cut_and_mark(struct buffer *text, size_t limit)
{
    size_t end = MIN(limit, text->length);
    for (int step = 1; step < LONGEST_CHARACTER && end && continues_character(text->bytes[end]);
         step++)
        end--;
    buffer_set_length(text, end);
    buffer_add_string(text, "...");
}

const char *cut_name(struct buffer *scratch, const char *string)
{
    if (!string || strnlen(string, NAME_LIMIT + 1) <= NAME_LIMIT)
        return string;
    buffer_clear(scratch);
    buffer_add(scratch, string, NAME_LIMIT + 1);
    cut_and_mark(scratch, NAME_LIMIT);
    return scratch->bytes;
}

void row_set_name(struct row *row, int column, const char *string)
{
    struct buffer scratch = {0};
    row_set_string(row, column, cut_name(&scratch, string));
    buffer_free(&scratch);
}
