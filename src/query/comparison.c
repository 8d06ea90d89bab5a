#include "query/comparison.h"

#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "model/events.h"
#include "query/quantity.h"

/* Whether `typed` is `whole` without one of the endings that name a unit. */
static bool is_short_form(const char *whole, const char *typed)
{
    static const char *const units[] = {
        "_bytes_per_second", "_bits_per_second", "_per_second", "_percent", "_bytes", "_seconds",
        "_celsius",          "_watts",           "_hertz",      "%",        "/s"};
    size_t length = strlen(typed);
    if (strncasecmp(whole, typed, length) == 0)
        array_each(unit, units)
            if (equals(whole + length, *unit))
                return true;
    return false;
}

/* 0 if the name does not mean this field. A short form ranks below a name, header or alias. */
static int name_quality(const struct field *field, const char *name)
{
    const struct column *column = field->column;
    const char *table = field->relation->spec->name;
    if (starts_with(name, table) && name[strlen(table)] == '.')
        name += strlen(table) + 1;
    if (field_is_internal(field))
        return 0;
    return 2 * column_match_quality(column, name) +
           (is_short_form(column->name, name) || is_short_form(column->header, name));
}

bool comparison_has_column(const struct relation *relation, const char *name)
{
    vector_each(field, &relation->fields)
        if (name_quality(field, name))
            return true;
    return false;
}

static bool is_ordering(const struct comparison *comparison)
{
    return comparison->test == TEST_LESS || comparison->test == TEST_GREATER;
}

static bool parse_severity(const char *text, double *number)
{
    for (enum severity severity = SEVERITY_MINOR; severity <= SEVERITY_CRITICAL; severity++) {
        *number = severity;
        if (strcasecmp(text, severity_name(severity)) == 0)
            return true;
    }
    return false;
}

static enum binding bind_field(struct comparison *comparison, const struct field *field,
                               struct buffer *problem)
{
    const struct column *column = field->column;
    bool is_text = column->kind == KIND_TEXT, contains = comparison->test == TEST_CONTAINS;
    bool is_severity = is_text && column->highlight == HIGHLIGHT_SEVERITY && !contains;
    comparison->field = field;
    comparison->numbers.count = 0;
    if (comparison->asks_for_null || (is_text && !is_severity && !is_ordering(comparison)))
        return BOUND;
    if (is_text ? !is_severity : contains) {
        buffer_printf(problem, "%s is %s", column->name,
                      is_text ? "text: use =, !=, ~ or !~" : "a number: use =, !=, <, <=, > or >=");
        return WRONG_OPERATOR;
    }
    vector_each(text, &comparison->texts) {
        double *number = vector_push(&comparison->numbers, 0);
        if (is_severity ? parse_severity(*text, number) : quantity_parse(column, *text, number))
            continue;
        buffer_printf(problem, "%s takes %s, not '%s'", column->name,
                      is_severity ? "minor, notice, warning or critical" : quantity_example(column),
                      *text);
        return WRONG_VALUE;
    }
    return BOUND;
}

enum binding comparison_bind(struct comparison *comparison, const struct relation *relation,
                             const char *name, struct buffer *problem)
{
    const struct field *best = NULL;
    int best_quality = 0;
    bool best_fits = false;
    vector_each(field, &relation->fields) {
        int quality = name_quality(field, name);
        bool fits = quality && bind_field(comparison, field, problem) == BOUND;
        if (fits != best_fits ? fits : quality > best_quality) {
            best = field;
            best_quality = quality;
            best_fits = fits;
        }
    }
    buffer_clear(problem);
    if (best)
        return bind_field(comparison, best, problem);
    relation_explain_unknown(relation, name, problem);
    return NO_SUCH_COLUMN;
}

/* Text that looks like a glob, such as [kworker], also matches itself. */
static bool text_matches(enum test test, const char *pattern, const char *text)
{
    bool is_glob = strpbrk(pattern, "*?[");
    if (test == TEST_EQUAL)
        return equals(pattern, text) || (is_glob && fnmatch(pattern, text, 0) == 0);
    if (strcasestr(text, pattern))
        return true;
    char *anywhere = is_glob ? xformat("*%s*", pattern) : NULL;
    bool matches = anywhere && fnmatch(anywhere, text, FNM_CASEFOLD) == 0;
    free(anywhere);
    return matches;
}

/* A value is compared as JSON and CSV print it, so that no printed row seems to fail the test. */
static bool number_matches(const struct comparison *comparison, double wanted, double number)
{
    double steps = comparison->field->column->unit == UNIT_SECONDS ? 1e6 : 100;
    double difference = (number == floor(number) ? number : round(number * steps) / steps) - wanted;
    int order = fabs(difference) < 1e-3 / steps ? 0 : COMPARE(difference, 0);
    return comparison->test == TEST_LESS      ? order < 0
           : comparison->test == TEST_GREATER ? order > 0
                                              : order == 0;
}

enum truth comparison_test(const struct comparison *comparison, struct value value,
                           const char *words)
{
    bool matches = false;
    if (comparison->asks_for_null) {
        matches = !value.known;
    } else if (!comparison->numbers.count) {
        vector_each(pattern, &comparison->texts) {
            matches |= (value.known || !**pattern) &&
                       text_matches(comparison->test, *pattern, text_or(value.text, ""));
            matches |= words && text_matches(comparison->test, *pattern, words);
        }
    } else if (value.known) {
        vector_each(wanted, &comparison->numbers)
            matches |=
                number_matches(comparison, *wanted,
                               value.text ? (double)severity_named(value.text) : value.number);
    } else {
        return TRUTH_UNKNOWN;
    }
    return matches != comparison->is_negated ? TRUTH_TRUE : TRUTH_FALSE;
}

void comparison_free(struct comparison *comparison)
{
    strings_free(&comparison->texts);
    vector_free(&comparison->numbers);
}
