#include "backends/trace/python/line_table.h"

#include <limits.h>

#define NO_LINE_STEP (-128) /* in 3.10 */

/* The kinds of entry from 3.11. Those below ONE_LINE stay on the same line. */
enum {
    ONE_LINE = 10, /* this and the next two add 0, 1 and 2 to the line */
    NO_COLUMNS = 13,
    LONG_FORM = 14,
    NO_LOCATION = 15
};

static void add_range(line_table *table, uint32_t length, int64_t line)
{
    struct line_range *last = table->count ? &table->items[table->count - 1] : NULL;
    uint32_t start = last ? last->end : 0;
    struct line_range range = {start + MIN(length, UINT32_MAX - start),
                               line > 0 && line <= INT_MAX ? (int)line : 0};
    if (last && last->line == range.line)
        *last = range;
    else if (length)
        vector_push(table, range);
}

/* 3.8 and 3.9: each pair has the length of the current line's code, and the step to the next line.
 */
static void decode_steps(line_table *table, int64_t line, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        add_range(table, bytes[at], line);
        line += (int8_t)bytes[at + 1];
    }
    add_range(table, UINT32_MAX, line);
}

/* 3.10: each pair has the length of a range, and the step to that range's line. */
static void decode_ranges(line_table *table, int64_t line, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        bool has_line = (int8_t)bytes[at + 1] != NO_LINE_STEP;
        line += has_line ? (int8_t)bytes[at + 1] : 0;
        add_range(table, bytes[at], has_line ? line : 0);
    }
}

/* Six bits in each byte, the lowest first. Bit 6 means that more follow. The lowest bit is the
 * sign. */
static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;
    for (int shift = 0; at < end && shift < 36; at++, shift += 6) {
        value |= (int64_t)(*at & 63) << shift;
        if (!(*at & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: only the first byte of an entry has bit 7 set, so the columns are easy to skip. */
static void decode_locations(line_table *table, int64_t line, const uint8_t *bytes, size_t size)
{
    for (const uint8_t *at = bytes, *end = bytes + size; at < end; at++) {
        if (!(*at & 128))
            continue;
        int kind = *at >> 3 & 15;
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += signed_varint(at + 1, end);
        else if (kind >= ONE_LINE && kind < NO_COLUMNS)
            line += kind - ONE_LINE;
        add_range(table, 2 * ((*at & 7U) + 1), kind == NO_LOCATION ? 0 : line);
    }
}

void line_table_decode(line_table *table, int minor, int first_line, const uint8_t *bytes,
                       size_t size)
{
    if (minor < 10)
        decode_steps(table, first_line, bytes, size);
    else if (minor == 10)
        decode_ranges(table, first_line, bytes, size);
    else
        decode_locations(table, first_line, bytes, size);
}

static int compare_offset_to_end(const void *offset, const void *range)
{
    return *(const uint32_t *)offset < ((const struct line_range *)range)->end ? -1 : 1;
}

struct line_range line_table_find(const line_table *table, uint32_t offset, uint32_t *start)
{
    size_t at = vector_lower_bound(table, &offset, compare_offset_to_end);
    *start = at ? table->items[at - 1].end : 0;
    return at < table->count ? table->items[at] : (struct line_range){*start};
}
