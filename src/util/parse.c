#include "util/parse.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

bool scan_u64(const char **cursor, uint64_t *value)
{
    const char *at = skip_blanks(*cursor);
    if (!is_digit(*at))
        return false;
    uint64_t sum = 0;
    for (; is_digit(*at); at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    *value = sum;
    *cursor = at;
    return true;
}

bool scan_i64(const char **cursor, int64_t *value)
{
    const char *at = *cursor;
    bool negative = scan_literal(&at, "-");
    uint64_t size;
    if (!scan_u64(&at, &size) || size > INT64_MAX)
        return false;
    *value = negative ? -(int64_t)size : (int64_t)size;
    *cursor = at;
    return true;
}

bool scan_decimal(const char **cursor, double *value)
{
    const char *at = skip_blanks(*cursor);
    if (!is_digit(at[0]) && !(at[0] == '.' && is_digit(at[1])))
        return false;
    double digits = 0, divisor = 1;
    for (; is_digit(*at); at++)
        digits = digits * 10 + (*at - '0');
    if (*at == '.')
        for (at++; is_digit(*at); at++) {
            if (divisor < 1e15) {
                digits = digits * 10 + (*at - '0');
                divisor *= 10;
            }
        }
    *value = digits / divisor;
    *cursor = at;
    return true;
}

bool scan_word(const char **cursor, char *word, size_t size)
{
    const char *at = skip_blanks(*cursor);
    size_t length = strcspn(at, " \t\n");
    if (length == 0)
        return false;
    size_t kept = MIN(length, size - 1);
    memcpy(word, at, kept);
    word[kept] = '\0';
    if (kept < length)
        drop_partial_character(word);
    *cursor = at + length;
    return true;
}

bool scan_literal(const char **cursor, const char *literal)
{
    const char *at = skip_blanks(*cursor);
    if (!starts_with(at, literal))
        return false;
    *cursor = at + strlen(literal);
    return true;
}

bool scan_range(const char **cursor, uint64_t *first, uint64_t *last)
{
    scan_literal(cursor, ",");
    if (!scan_u64(cursor, first))
        return false;
    *last = *first;
    return !scan_literal(cursor, "-") || scan_u64(cursor, last);
}

size_t scan_numbers(const char **cursor, uint64_t *values, size_t most)
{
    size_t count = 0;
    while (count < most && scan_u64(cursor, &values[count]))
        count++;
    return count;
}

const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

const char *after_key(const char *text, const char *key)
{
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key))
        if (at == text || at[-1] == '\n')
            return at + strlen(key);
    return NULL;
}

bool keyed_u64(const char *text, const char *key, uint64_t *value)
{
    const char *at = after_key(text, key);
    return at && scan_u64(&at, value);
}

bool parse_integer(const char *string, int64_t least, int64_t most, int64_t *value)
{
    int64_t parsed;
    if (!scan_i64(&string, &parsed) || string[strspn(string, " \t\n")] || parsed < least ||
        parsed > most)
        return false;
    *value = parsed;
    return true;
}

char *trim(char *string)
{
    static const char blanks[] = " \t\r\n";
    string += strspn(string, blanks);
    size_t length = strlen(string);
    while (length && strchr(blanks, string[length - 1]))
        string[--length] = '\0';
    return string;
}

char *next_item(char **list)
{
    while (*list) {
        char *item = trim(strsep(list, ","));
        if (*item)
            return item;
    }
    return NULL;
}

bool parse_yes_or_no(const char *value, bool *on)
{
    static const char *const words[] = {"no",   "yes", "off", "on",   "false",
                                        "true", "0",   "1",   "hide", "show"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *on = i % 2;
            return true;
        }
    }
    return false;
}
