#include "model/value.h"

static const struct value unknown = {0};

struct row_pair row_pair_find(const struct snapshot *snapshot, int slot, struct key key)
{
    const struct row *now = table_find(snapshot->now[slot], key);
    return (struct row_pair){now, now ? table_find(snapshot->before[slot], key) : NULL};
}

struct row_pair row_pair_find_id(const struct snapshot *snapshot, int slot, uint64_t id)
{
    const struct row *now = table_find_id(snapshot->now[slot], id);
    return (struct row_pair){now, now ? table_find(snapshot->before[slot], now->key) : NULL};
}

bool row_counts_from_zero(const struct table *before, int birth, const struct row *row)
{
    if (before->spec->starts_at_zero)
        return true;
    return birth >= 0 && before->uptime_ns >= 0 && row_has(row, birth) &&
           row_number(row, birth) >= before->uptime_ns - START_TIME_TOLERANCE;
}

bool counter_difference(const struct column *column, uint64_t earlier, uint64_t now,
                        uint64_t *increase)
{
    /* A fall from the top quarter of 32 bits to the bottom quarter is a wrap, others are resets. */
    bool wrapped = column->flags & COLUMN_WRAPS && earlier >> 30 == 3 && now >> 30 == 0;
    *increase = now + (wrapped ? BIT(32) : 0) - earlier;
    return now >= earlier || wrapped;
}

/* A counter's increase since the previous reading. False after a reset, or without that reading. */
static bool counter_rise(const struct snapshot *snapshot, const struct field *field,
                         struct row_pair pair, int cell, double *increase)
{
    const struct table *before = snapshot->before[field->slot];
    if (!before || !row_has(pair.now, cell))
        return false;
    /* True for most rows; this avoids reading their uncached cells. */
    if (pair.before == pair.now) {
        *increase = 0;
        return true;
    }
    if (pair.before ? !row_has(pair.before, cell)
                    : !row_counts_from_zero(before, field->birth, pair.now))
        return false;

    uint64_t earlier = pair.before ? row_counter(pair.before, cell) : 0, difference;
    bool is_known = counter_difference(&before->spec->columns[cell], earlier,
                                       row_counter(pair.now, cell), &difference);
    *increase = (double)difference;
    return is_known;
}

static bool counter_rate(const struct snapshot *snapshot, const struct field *field,
                         struct row_pair pair, int cell, double *rate)
{
    if (!counter_rise(snapshot, field, pair, cell, rate))
        return false;
    int64_t elapsed = snapshot->now[field->slot]->time_ns - snapshot->before[field->slot]->time_ns;
    *rate = elapsed > 0 ? *rate / to_seconds(elapsed) : 0;
    return elapsed > 0;
}

static bool derive(const struct snapshot *snapshot, const struct field *field, struct row_pair pair,
                   double *number)
{
    const struct column *column = field->column;
    const struct row *row = pair.now;
    int cell = column_has_cell(column) ? field->index : column->of;
    double divisor = 0;
    if (!row_has(row, cell))
        return false;

    switch (column->kind) {
    case KIND_GAUGE:
        *number = (double)row_number(row, cell);
        return true;
    case KIND_TOTAL:
        *number = (double)row_counter(row, cell);
        return true;
    case KIND_AGE:
        *number = MAX(0, to_seconds(snapshot->now[field->slot]->uptime_ns) -
                             to_seconds(row_number(row, cell)));
        return snapshot->now[field->slot]->uptime_ns >= 0;
    case KIND_RATE:
    case KIND_RATE_OF:
        return counter_rate(snapshot, field, pair, cell, number);
    case KIND_RATIO:
        if (!counter_rise(snapshot, field, pair, cell, number) ||
            !counter_rise(snapshot, field, pair, column->per, &divisor))
            return false;
        break;
    case KIND_SHARE:
        *number = (double)row_number(row, cell);
        divisor = (double)row_number(row, column->per);
        break;
    case KIND_TEXT:
        break;
    }
    if (divisor <= 0)
        return column->flags & COLUMN_IDLE_IS_ZERO && *number == 0;
    *number /= divisor;
    return true;
}

struct value field_value(const struct snapshot *snapshot, const struct field *field,
                         struct row_pair pair)
{
    if (field && pair.now && field->slot != field->relation->slot)
        pair = row_pair_find(snapshot, field->slot, pair.now->key);
    if (!field || !pair.now)
        return unknown;

    const struct column *column = field->column;
    if (column->kind == KIND_TEXT) {
        const struct text *text = row_text(pair.now, field->index);
        if (!text && column->formerly)
            text = row_text(pair.now, column->formerly);
        return (struct value){.known = text != NULL, .text = text};
    }
    double number;
    if (!derive(snapshot, field, pair, &number))
        return unknown;
    if (column->scale != 0)
        number *= column->scale;
    /* The kernel's counter and our clock are read moments apart, so 100% can come out higher. */
    if (column->flags & COLUMN_SATURATION && column->kind != KIND_SHARE)
        number = MIN(number, 100);
    return (struct value){.known = true, .number = number};
}

struct value system_value(const struct snapshot *snapshot, const char *name)
{
    const struct field *field = schema_field(snapshot->schema, "system", name);
    if (!field)
        return unknown;
    return field_value(snapshot, field,
                       row_pair_find(snapshot, field->relation->slot, (struct key){0}));
}

const struct missing_reason *field_missing_reason(const struct snapshot *snapshot,
                                                  const struct field *field)
{
    const struct table *table = snapshot->now[field->slot];
    if (!table)
        return NULL;
    const struct missing_reason *reason = table_reason(table, field->index);
    if (!reason && !column_has_cell(field->column))
        reason = table_reason(table, field->column->of);
    return reason;
}

const char *field_missing_sentence(const struct snapshot *snapshot, const struct field *field)
{
    if (!snapshot->now[field->slot])
        return field->column->flags & COLUMN_OPT_IN ? "collected only when it is asked for by name"
                                                    : "not collected";
    const struct missing_reason *reason = field_missing_reason(snapshot, field);
    return reason ? reason->sentence->bytes : NULL;
}

const char *field_reason(const struct snapshot *snapshot, const struct field *field)
{
    const struct column *column = field->column;
    const char *reason = field_missing_sentence(snapshot, field);
    if (reason)
        return reason;
    if (column->absent)
        return column->absent;
    if (column_is_rate(column) || column->kind == KIND_RATIO)
        return "no earlier reading to compare with, or the counter was reset";
    return "not reported by the kernel";
}

const char *value_brief(char out[NUMBER_SIZE], const struct column *column, struct value value)
{
    if (!value.known)
        return "-";
    if (value.text)
        return value.text->bytes;

    char digits[NUMBER_SIZE];
    switch (column->unit) {
    case UNIT_ID:
    case UNIT_CELSIUS:
        return format_fixed(out, value.number, 0);
    case UNIT_WATTS:
        return format_into(out, NUMBER_SIZE, "%sW",
                           format_exact(digits, value.number, value.number < 9.95));
    case UNIT_FLAG:
        return value.number != 0 ? "yes" : "no";
    case UNIT_DECIMAL:
        return format_fixed(out, value.number, value.number < 9.995 ? 2 : value.number < 99.95);
    case UNIT_PERCENT:
        return format_fixed(out, value.number, value.number < 9999.95);
    case UNIT_BYTES:
        return format_bytes(out, value.number);
    case UNIT_SECONDS:
        return format_duration(out, value.number);
    case UNIT_HERTZ:
        return format_into(out, NUMBER_SIZE, "%sGHz", format_fixed(digits, value.number / 1e9, 2));
    case UNIT_BITS:
    case UNIT_COUNT:
        break;
    }
    return format_count(out, value.number);
}

const char *value_exact(char out[NUMBER_SIZE], const struct column *column, struct value value)
{
    if (column->unit == UNIT_FLAG)
        return value.number != 0 ? "true" : "false";
    return format_exact(out, value.number, column->unit == UNIT_SECONDS ? 6 : 2);
}
