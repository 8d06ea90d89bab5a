#include "query/quantity.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "util/clock.h"
#include "util/parse.h"
#include "util/units.h"

static const struct unit_words {
    const char *example;
    const char *symbols[4]; /* what may follow the number */
    bool has_prefixes;      /* k, M, G and T, in steps of 1000 */
} unit_words[LAST_UNIT + 1] = {
    [UNIT_COUNT] = {"a number such as 20 or 1.5k", .has_prefixes = true},
    [UNIT_ID] = {"a number"},
    [UNIT_FLAG] = {"yes or no"},
    [UNIT_DECIMAL] = {"a number such as 1.5"},
    [UNIT_PERCENT] = {"a percentage such as 50 or 50%", {"%"}},
    [UNIT_BYTES] = {"a size such as 500M or 1.5G"},
    [UNIT_SECONDS] = {"a time such as 20ms, 90s or 1h30m"},
    [UNIT_CELSIUS] = {"a temperature such as 80 or 80C", {"C", "°C"}},
    [UNIT_HERTZ] = {"a frequency such as 2.4GHz", {"Hz"}, true},
    [UNIT_BITS] = {"a number of bits such as 10Gbit", {"b", "bit", "bits", "bps"}, true},
    [UNIT_WATTS] = {"a power such as 300 or 300W", {"W"}, true},
};

const char *quantity_example(const struct column *column)
{
    return unit_words[column->unit].example;
}

static bool parse_with_symbol(const struct unit_words *words, const char *text, double *number)
{
    static const char prefixes[] = "KMGT";
    if (!scan_decimal(&text, number))
        return false;
    text += strspn(text, " ");
    const char *prefix =
        words->has_prefixes && *text ? strchr(prefixes, toupper((unsigned char)*text)) : NULL;
    if (prefix) {
        *number *= pow(1000, (double)(prefix - prefixes + 1));
        text++;
    }
    array_each(symbol, words->symbols)
        if (*symbol && strcasecmp(text, *symbol) == 0)
            return true;
    return !*text;
}

static bool parse_magnitude(enum unit unit, const char *text, double *number)
{
    uint64_t bytes;
    int64_t ns;
    bool is_on;
    if (unit == UNIT_BYTES && parse_size(text, &bytes))
        *number = (double)bytes;
    else if (unit == UNIT_SECONDS && parse_duration(text, &ns))
        *number = to_seconds(ns);
    else if (unit == UNIT_FLAG && parse_yes_or_no(text, &is_on))
        *number = is_on;
    else
        return unit != UNIT_FLAG && parse_with_symbol(&unit_words[unit], text, number);
    return true;
}

bool quantity_parse(const struct column *column, const char *text, double *number)
{
    char magnitude[64];
    bool is_negative = *text == '-';
    if (strlen(text) >= sizeof magnitude)
        return false;
    FORMAT(magnitude, "%s", text + is_negative);
    if (ends_with(column->name, "_per_second") && ends_with(magnitude, "/s"))
        magnitude[strlen(magnitude) - 2] = '\0';
    if (!parse_magnitude(column->unit, magnitude, number))
        return false;
    *number = is_negative ? -*number : *number;
    return true;
}
