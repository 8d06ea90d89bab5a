#include "util/units.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "util/clock.h"
#include "util/parse.h"

char *format_fixed(char out[NUMBER_SIZE], double value, int decimals)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double scaled = round(fabs(value) * powers[decimals]);
    if (!(scaled < 1.8e19))
        return format_into(out, NUMBER_SIZE, "%.0f", value);

    /* This avoids printf, whose floating-point code took most of the time of printing a sample. */
    char digits[NUMBER_SIZE];
    int count = 0;
    uint64_t rest = (uint64_t)scaled;
    char *at = out;
    if (value < 0 && rest)
        *at++ = '-';
    do {
        digits[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest || count <= decimals);
    while (count--) {
        *at++ = digits[count];
        if (count == decimals && decimals)
            *at++ = '.';
    }
    *at = '\0';
    return out;
}

char *format_exact(char out[NUMBER_SIZE], double value, int decimals)
{
    format_fixed(out, value, value == floor(value) ? 0 : decimals);
    char *point = strchr(out, '.');
    if (point) {
        char *end = point + strlen(point);
        while (end[-1] == '0')
            end--;
        *(end == point + 1 ? point : end) = '\0';
    }
    return out;
}

static char *with_suffix(char out[NUMBER_SIZE], double value, int decimals, const char *suffix)
{
    format_fixed(out, value, decimals);
    size_t length = strlen(out);
    if (length + strlen(suffix) < NUMBER_SIZE)
        memcpy(out + length, suffix, strlen(suffix) + 1);
    return out;
}

static char *with_prefix(char out[NUMBER_SIZE], double value, double step, const char *prefixes)
{
    for (value /= step; fabs(value) >= 999.5 && prefixes[1]; prefixes++)
        value /= step;
    return with_suffix(out, value, fabs(value) < 99.95, (char[]){prefixes[0], '\0'});
}

char *format_bytes(char out[NUMBER_SIZE], double bytes)
{
    return fabs(bytes) < 999.5 ? format_fixed(out, bytes, 0)
                               : with_prefix(out, bytes, 1024, "KMGTPE");
}

char *format_count(char out[NUMBER_SIZE], double count)
{
    if (fabs(count) >= 9999.5)
        return with_prefix(out, count, 1000, "kMGTPE");
    return format_exact(out, count, fabs(count) < 0.95);
}

char *format_grouped(char out[NUMBER_SIZE], double count)
{
    char digits[NUMBER_SIZE];
    size_t length = strlen(format_fixed(digits, fmin(fabs(count), 1e19), 0));
    char *at = out;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return out;
}

char *format_duration(char out[NUMBER_SIZE], double seconds)
{
    if (!(seconds > 0))
        return format_into(out, NUMBER_SIZE, "0");
    if (seconds < 999.5e-6)
        return with_suffix(out, seconds * 1e6, 0, "us");
    if (seconds < 999.5e-3)
        return with_suffix(out, seconds * 1e3, seconds < 9.95e-3, "ms");
    if (seconds < 59.95)
        return with_suffix(out, seconds, 1, "s");

    long whole = (long)fmin(seconds + 0.05, 2e9);
    long minutes = whole / 60, hours = minutes / 60, days = hours / 24;
    if (hours == 0)
        return format_into(out, NUMBER_SIZE, "%ldm%02lds", minutes, whole % 60);
    if (days == 0)
        return format_into(out, NUMBER_SIZE, "%ldh%02ldm", hours, minutes % 60);
    if (days < 100)
        return format_into(out, NUMBER_SIZE, "%ldd%ldh", days, hours % 24);
    return format_into(out, NUMBER_SIZE, "%ldd", days);
}

/* Reads the word at the cursor as a unit of time, and returns its seconds. 0 if it is no unit. */
static double scan_time_unit(const char **cursor)
{
    static const struct {
        double seconds;
        const char *names[5];
    } units[] = {
        {1e-3, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
        {1, {"s", "sec", "secs", "second", "seconds"}},
        {60, {"m", "min", "mins", "minute", "minutes"}},
        {3600, {"h", "hr", "hrs", "hour", "hours"}},
        {86400, {"d", "day", "days"}},
        {7 * 86400, {"w", "wk", "wks", "week", "weeks"}},
        {30 * 86400, {"mo", "mos", "mon", "month", "months"}},
        {365 * 86400, {"y", "yr", "yrs", "year", "years"}},
    };
    *cursor += strspn(*cursor, " ");
    size_t length = 0;
    while (isalpha((unsigned char)(*cursor)[length]))
        length++;
    array_each(unit, units) {
        array_each(name, unit->names) {
            if (*name && strlen(*name) == length && strncasecmp(*cursor, *name, length) == 0) {
                *cursor += length;
                return unit->seconds;
            }
        }
    }
    return 0;
}

bool parse_duration(const char *string, int64_t *ns)
{
    double seconds = 0, amount;
    int parts = 0;
    while (scan_decimal(&string, &amount)) {
        double unit = scan_time_unit(&string);
        if (unit == 0 && (parts || *string))
            return false;
        seconds += amount * (unit > 0 ? unit : 1);
        parts++;
    }
    if (!parts || string[strspn(string, " ")] || seconds > 9e9)
        return false;
    *ns = llround(seconds * (double)SECOND);
    return true;
}

bool parse_size(const char *string, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double amount;
    if (!scan_decimal(&string, &amount))
        return false;
    string += strspn(string, " ");
    const char *prefix = *string ? strchr(prefixes, toupper((unsigned char)*string)) : NULL;
    if (prefix) {
        amount *= pow(1024, (double)(prefix - prefixes + 1));
        string += strncasecmp(string + 1, "ib", 2) == 0 ? 2 : 1;
    }
    string += toupper((unsigned char)*string) == 'B';
    if (string[strspn(string, " ")] || amount > 0x1p62)
        return false;
    *bytes = (uint64_t)amount;
    return true;
}
