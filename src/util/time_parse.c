#include "util/time_parse.h"

#include <ctype.h>

#include "util/clock.h"
#include "util/parse.h"
#include "util/units.h"

#define LAST_YEAR 2110

struct typed {
    struct tm parts;
    bool has_date, has_zone;
    int64_t fraction_ns;
    int zone_seconds;
};

static bool take(const char **at, const char *any_of)
{
    bool found = **at && strchr(any_of, **at);
    *at += found;
    return found;
}

static bool take_number(const char **at, int digits, int least, int most, int *number)
{
    const char *start = *at;
    for (*number = 0; *at < start + digits && isdigit((unsigned char)**at); ++*at)
        *number = *number * 10 + (**at - '0');
    return *at > start && *number >= least && *number <= most;
}

static bool take_date(const char **at, struct tm *parts)
{
    if (!take_number(at, 4, 1970, LAST_YEAR, &parts->tm_year) || !take(at, "-") ||
        !take_number(at, 2, 1, 12, &parts->tm_mon) || !take(at, "-") ||
        !take_number(at, 2, 1, 31, &parts->tm_mday))
        return false;
    parts->tm_year -= 1900;
    parts->tm_mon--;
    struct tm normal = *parts;
    timegm(&normal);
    return normal.tm_mday == parts->tm_mday;
}

static int64_t take_fraction(const char **at)
{
    int64_t ns = 0, worth = SECOND;
    for (bool has_dot = take(at, "."); has_dot && isdigit((unsigned char)**at); ++*at)
        ns += (**at - '0') * (worth /= 10);
    return ns;
}

static bool take_time(const char **at, struct typed *typed)
{
    struct tm *parts = &typed->parts;
    if (!take_number(at, 2, 0, 23, &parts->tm_hour) || !take(at, ":") ||
        !take_number(at, 2, 0, 59, &parts->tm_min))
        return false;
    if (!take(at, ":"))
        return true;
    bool valid = take_number(at, 2, 0, 60, &parts->tm_sec);
    typed->fraction_ns = take_fraction(at);
    return valid;
}

static bool take_zone(const char **at, struct typed *typed)
{
    *at += strspn(*at, " ");
    int sign = **at == '-' ? -1 : 1, hours, minutes = 0;
    typed->has_zone = **at != '\0';
    if (!take(at, "+-"))
        return !typed->has_zone || take(at, "Zz") || scan_literal(at, "UTC");
    if (!take_number(at, 2, 0, 23, &hours) ||
        ((take(at, ":") || isdigit((unsigned char)**at)) && !take_number(at, 2, 0, 59, &minutes)))
        return false;
    typed->zone_seconds = sign * (hours * 60 + minutes) * 60;
    return true;
}

static bool take_all(const char *at, struct typed *typed)
{
    typed->has_date = strspn(at, "0123456789") == 4;
    if (typed->has_date && !take_date(&at, &typed->parts))
        return false;
    bool has_time = !typed->has_date || take(&at, "Tt_");
    at += strspn(at, " ");
    if ((has_time || isdigit((unsigned char)*at)) && !take_time(&at, typed))
        return false;
    return take_zone(&at, typed) && !at[strspn(at, " ")];
}

static int64_t to_wall(struct typed typed)
{
    typed.parts.tm_isdst = -1;
    time_t seconds =
        typed.has_zone ? timegm(&typed.parts) - typed.zone_seconds : mktime(&typed.parts);
    return seconds * SECOND + typed.fraction_ns;
}

/* Tries the time of day on the days around `near_ns`. */
static int64_t choose_day(struct typed typed, const struct time_context *context)
{
    int64_t best = 0, best_miss = INT64_MAX;
    for (int days = 2; days >= -2; days--) {
        time_t seconds = (context->near_ns + days * DAY) / SECOND;
        struct tm day = {0};
        localtime_r(&seconds, &day);
        typed.parts.tm_year = day.tm_year;
        typed.parts.tm_mon = day.tm_mon;
        typed.parts.tm_mday = day.tm_mday;
        int64_t wall = to_wall(typed);
        int64_t miss = MAX(0, MAX(context->first_ns - wall, wall - context->last_ns));
        if (miss < best_miss || (miss == best_miss &&
                                 llabs(wall - context->near_ns) < llabs(best - context->near_ns))) {
            best = wall;
            best_miss = miss;
        }
    }
    return best;
}

static bool resolve(const char *at, const struct time_context *context, int64_t *wall_ns)
{
    const int64_t longest = INT64_MAX / 4;
    struct typed typed = {0};
    int64_t length;
    uint64_t seconds;
    if (*at == '-' || *at == '+') {
        if (!parse_duration(at + 1, &length))
            return false;
        *wall_ns = *at == '-' ? context->minus_from_ns - MIN(length, longest)
                              : context->plus_from_ns + MIN(length, longest);
        return true;
    }
    if (take(&at, "@")) {
        if (!scan_u64(&at, &seconds) || seconds > (uint64_t)(2 * longest / SECOND) - 1)
            return false;
        *wall_ns = (int64_t)seconds * SECOND + take_fraction(&at);
        return !at[strspn(at, " ")];
    }
    if (!take_all(at, &typed))
        return false;
    *wall_ns = typed.has_date ? to_wall(typed) : choose_day(typed, context);
    return true;
}

bool parse_time(const char *text, const struct time_context *context, int64_t *wall_ns,
                struct buffer *problem)
{
    if (resolve(text + strspn(text, " "), context, wall_ns))
        return true;
    buffer_printf(problem, "'%s' is not a time such as " TIME_EXAMPLES, text);
    return false;
}
