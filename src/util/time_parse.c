#include "util/time_parse.h"

#include <ctype.h>
#include <strings.h>

#include "util/clock.h"
#include "util/parse.h"
#include "util/units.h"

#define LAST_YEAR 2110
#define DAY_SECONDS (DAY / SECOND)
#define LONGEST_OFFSET (INT64_MAX / 4)

/* For strptime. 03/02/2026 is left out, because countries disagree on which number is the month. */
static const char *const date_formats[] = {
    "%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%d.%m.%Y", "%d/%b/%Y", "%d-%b-%Y",
    "%b %d %Y", "%b %d, %Y", "%d %b %Y", "%b %d",    "%d %b",    "%m-%d",
};

struct parsed_time {
    struct tm parts;
    bool has_year, has_date, has_time, has_offset;
    int64_t fraction_ns;
    long offset_seconds;
    char zone_name[8]; /* such as CEST; only the local zone's names are known */
};

static bool take(const char **at, const char *any_of)
{
    bool found = **at && strchr(any_of, **at);
    *at += found;
    return found;
}

static void skip_spaces(const char **at)
{
    *at += strspn(*at, " \t");
}

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);
    bool found = strncasecmp(*at, word, length) == 0 && !isalpha((unsigned char)(*at)[length]);
    *at += found ? length : 0;
    return found;
}

/*
 * Consumes text that matches a strptime format and does not end in the middle of a number.
 * Otherwise it changes nothing.
 */
static bool take_format(const char **at, const char *format, struct tm *parts)
{
    struct tm candidate = *parts;
    const char *end = strptime(*at, format, &candidate);
    if (!end || isdigit((unsigned char)*end))
        return false;
    *parts = candidate;
    *at = end;
    return true;
}

static int64_t take_fraction(const char **at)
{
    int64_t ns = 0, worth = SECOND;
    for (bool has_point = take(at, ".,"); has_point && isdigit((unsigned char)**at); ++*at)
        ns += (**at - '0') * (worth /= 10);
    return ns;
}

static bool take_time(const char **at, struct parsed_time *parsed)
{
    struct tm *parts = &parsed->parts;
    bool has_minutes = take_format(at, "%H:%M", parts);
    if (!has_minutes && !take_format(at, "%H", parts))
        return false;
    if (has_minutes && take_format(at, ":%S", parts))
        parsed->fraction_ns = take_fraction(at);
    skip_spaces(at);
    bool is_pm = take_word(at, "pm");
    if (!is_pm && !take_word(at, "am"))
        return has_minutes;
    bool valid = parts->tm_hour >= 1 && parts->tm_hour <= 12;
    parts->tm_hour = parts->tm_hour % 12 + (is_pm ? 12 : 0);
    return valid;
}

static void take_zone(const char **at, struct parsed_time *parsed)
{
    struct tm zone = {0};
    skip_spaces(at);
    int sign = **at == '-' ? -1 : 1;
    const char *number = *at;
    if (take(&number, "+-") &&
        (take_format(&number, "%H:%M", &zone) || take_format(&number, "%H", &zone) ||
         take_format(&number, "%H%M", &zone))) {
        *at = number;
        parsed->has_offset = true;
        parsed->offset_seconds = (zone.tm_hour * 60L + zone.tm_min) * 60 * sign;
        return;
    }
    parsed->has_offset = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
    for (size_t i = 0; i + 1 < sizeof parsed->zone_name && isalpha((unsigned char)**at); i++)
        parsed->zone_name[i] = *(*at)++;
}

/* Parses what may follow a date: a time, a zone, and a year at the end as date(1) prints it. */
static bool take_rest(const char *at, struct parsed_time *parsed)
{
    bool needs_time = !parsed->has_date || take(&at, "Tt_:,");
    skip_spaces(&at);
    parsed->has_time = needs_time || isdigit((unsigned char)*at);
    if (parsed->has_time && !take_time(&at, parsed))
        return false;
    take_zone(&at, parsed);
    if (parsed->has_date && !parsed->has_year)
        parsed->has_year = take_format(&at, "%Y", &parsed->parts);
    return !at[strspn(at, " \t]")];
}

static struct tm local_parts(time_t seconds)
{
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    return parts;
}

/* Sets the date to the local day of `wall_ns`, plus a number of calendar days. */
static void set_day(struct tm *parts, int64_t wall_ns, int days)
{
    struct tm day = local_parts(wall_ns / SECOND);
    day.tm_mday += days;
    timegm(&day);
    parts->tm_year = day.tm_year;
    parts->tm_mon = day.tm_mon;
    parts->tm_mday = day.tm_mday;
}

static bool is_valid_date(const struct tm *parts)
{
    struct tm day = {.tm_year = parts->tm_year, .tm_mon = parts->tm_mon, .tm_mday = parts->tm_mday};
    timegm(&day);
    return day.tm_mday == parts->tm_mday && day.tm_year >= 70 && day.tm_year <= LAST_YEAR - 1900;
}

static bool take_all(const char *text, int64_t now_ns, struct parsed_time *parsed)
{
    take(&text, "[");
    bool is_yesterday = take_word(&text, "yesterday");
    if (is_yesterday || take_word(&text, "today")) {
        *parsed = (struct parsed_time){.has_year = true, .has_date = true};
        set_day(&parsed->parts, now_ns, is_yesterday ? -1 : 0);
        return take_rest(text, parsed);
    }
    const char *date = text, *after_weekday = strptime(text, "%a", &(struct tm){0});
    if (after_weekday)
        date = after_weekday + strspn(after_weekday, ", ");
    array_each(format, date_formats) {
        const char *at = date;
        *parsed = (struct parsed_time){.has_year = strstr(*format, "%Y") != NULL, .has_date = true};
        if (take_format(&at, *format, &parsed->parts) && take_rest(at, parsed) &&
            (!parsed->has_year || is_valid_date(&parsed->parts)))
            return true;
    }
    *parsed = (struct parsed_time){0};
    return take_rest(text, parsed);
}

/*
 * The first and last moment at which the clock showed a local time. They differ only in a repeated
 * hour.
 */
struct occurrences {
    int64_t first_ns, last_ns;
};

static time_t find_clock_change(time_t before, time_t after)
{
    long new_offset = local_parts(after).tm_gmtoff;
    while (after - before > 1) {
        time_t middle = before + (after - before) / 2;
        *(local_parts(middle).tm_gmtoff == new_offset ? &after : &before) = middle;
    }
    return after;
}

/*
 * mktime gives only one occurrence of a repeated time, and moves a skipped time by a whole hour. So
 * this tries the zone's offsets on both the day before and the day after. Returns false if the text
 * names a zone that was not in use then.
 */
static bool find_occurrences(struct parsed_time parsed, struct occurrences *found)
{
    time_t as_utc = timegm(&parsed.parts);
    struct tm around[] = {local_parts(as_utc - DAY_SECONDS), local_parts(as_utc + DAY_SECONDS)};
    time_t first = as_utc - around[0].tm_gmtoff, last = as_utc - around[1].tm_gmtoff;
    bool has_first = local_parts(first).tm_gmtoff == around[0].tm_gmtoff;
    bool has_last = local_parts(last).tm_gmtoff == around[1].tm_gmtoff;
    if (parsed.has_offset) {
        first = last = as_utc - parsed.offset_seconds;
        has_first = has_last = true;
    }
    if (*parsed.zone_name) {
        has_first = !parsed.has_offset && strcasecmp(parsed.zone_name, around[0].tm_zone) == 0;
        has_last = !parsed.has_offset && strcasecmp(parsed.zone_name, around[1].tm_zone) == 0;
    }
    if (has_first || has_last) {
        found->first_ns = (has_first ? first : last) * SECOND + parsed.fraction_ns;
        found->last_ns = (has_last ? last : first) * SECOND + parsed.fraction_ns;
        return true;
    }
    found->first_ns = found->last_ns = find_clock_change(last, first) * SECOND;
    return !*parsed.zone_name;
}

/* Of the moments that the text can mean, the one that fits the context best so far. */
struct best_match {
    const struct time_context *context;
    bool found;
    int64_t wall_ns, distance_ns;
};

/* How far a range of time lies outside the recording; 0 if they overlap. */
static int64_t distance_ns(const struct time_context *context, int64_t from_ns, int64_t to_ns)
{
    return MAX(0, MAX(context->first_ns - to_ns, from_ns - context->last_ns));
}

static void consider(struct best_match *best, int64_t wall_ns, int64_t distance)
{
    int64_t near_ns = best->context->near_ns;
    if (!best->found || distance < best->distance_ns ||
        (distance == best->distance_ns &&
         llabs(wall_ns - near_ns) < llabs(best->wall_ns - near_ns)))
        *best = (struct best_match){best->context, true, wall_ns, distance};
}

static bool is_recorded(const struct time_context *context, int64_t wall_ns)
{
    return !distance_ns(context, wall_ns, wall_ns) &&
           (!context->has_sample_at || context->has_sample_at(context->recording, wall_ns));
}

static void consider_whole_day(struct best_match *best, struct parsed_time parsed, int64_t start_ns)
{
    struct occurrences next_day;
    parsed.parts.tm_mday++;
    if (find_occurrences(parsed, &next_day))
        consider(best, best->context->is_end ? next_day.first_ns - 1 : start_ns,
                 distance_ns(best->context, start_ns, next_day.first_ns - 1));
}

static void consider_day(struct best_match *best, const struct parsed_time *parsed)
{
    const struct time_context *context = best->context;
    struct occurrences at;
    if (!is_valid_date(&parsed->parts) || !find_occurrences(*parsed, &at))
        return;
    if (!parsed->has_time) {
        consider_whole_day(best, *parsed, at.first_ns);
        return;
    }
    bool has_first = is_recorded(context, at.first_ns), has_last = is_recorded(context, at.last_ns);
    bool is_undecided = has_first == has_last;
    if (is_undecided ? !parsed->has_date || !context->is_end : has_first)
        consider(best, at.first_ns, distance_ns(context, at.first_ns, at.first_ns));
    if (is_undecided ? !parsed->has_date || context->is_end : has_last)
        consider(best, at.last_ns, distance_ns(context, at.last_ns, at.last_ns));
}

/* If the date or the year is missing, tries the five days or years around `near_ns`. */
static bool choose(struct parsed_time parsed, const struct time_context *context, int64_t *wall_ns)
{
    struct best_match best = {context};
    int reach = parsed.has_year ? 0 : 2;
    for (int step = reach; step >= -reach; step--) {
        if (!parsed.has_date)
            set_day(&parsed.parts, context->near_ns, step);
        else if (!parsed.has_year)
            parsed.parts.tm_year = local_parts(context->near_ns / SECOND).tm_year + step;
        consider_day(&best, &parsed);
    }
    if (best.found)
        *wall_ns = best.wall_ns;
    return best.found;
}

static bool take_ago(const char *text, int64_t *length_ns)
{
    const char *ago = strcasestr(text, " ago");
    if (!ago || ago[4 + strspn(ago + 4, " ")])
        return false;
    char *duration = xformat("%.*s", (int)(ago - text), text);
    bool valid = parse_duration(duration, length_ns);
    free(duration);
    return valid;
}

static bool resolve(const char *at, const struct time_context *context, struct parsed_time *parsed,
                    int64_t *wall_ns)
{
    int64_t length = 0, now_ns = clock_ns(CLOCK_REALTIME);
    uint64_t seconds;
    if (*at == '-' || *at == '+') {
        if (!parse_duration(at + 1, &length))
            return false;
        *wall_ns = *at == '-' ? context->minus_from_ns - MIN(length, LONGEST_OFFSET)
                              : context->plus_from_ns + MIN(length, LONGEST_OFFSET);
        return true;
    }
    if (take(&at, "@")) {
        if (!scan_u64(&at, &seconds) || seconds > (uint64_t)(2 * LONGEST_OFFSET / SECOND) - 1)
            return false;
        *wall_ns = (int64_t)seconds * SECOND + take_fraction(&at);
        return !at[strspn(at, " ")];
    }
    if (take_word(&at, "now")) {
        *wall_ns = now_ns;
        return !at[strspn(at, " ")];
    }
    if (take_ago(at, &length)) {
        *wall_ns = now_ns - MIN(length, LONGEST_OFFSET);
        return true;
    }
    struct parsed_time candidate;
    if (!take_all(at, now_ns, &candidate))
        return false;
    *parsed = candidate;
    return choose(candidate, context, wall_ns);
}

bool parse_time(const char *text, const struct time_context *context, int64_t *wall_ns,
                struct buffer *problem)
{
    struct parsed_time parsed = {0};
    if (resolve(text + strspn(text, " "), context, &parsed, wall_ns))
        return true;
    if (*parsed.zone_name)
        buffer_printf(
            problem,
            "'%s': %s is not the local time zone on that day; use UTC or an offset such as +01:00",
            text, parsed.zone_name);
    else
        buffer_printf(problem, "'%s' is not a time such as " TIME_EXAMPLES, text);
    return false;
}
