#include "log/schema_codec.h"

#include <limits.h>
#include <math.h>

#include "log/wire.h"

#define LONGEST_NAME 63
#define LONGEST_STRING 4096

/* Storage is separate from the kind, so that a reader can skip the cells of an unknown kind. */
enum storage {
    STORED_NOWHERE,
    STORED_AS_NUMBER,
    STORED_AS_TEXT
};

enum table_flag {
    TABLE_SINGLE = 1 << 0,
    TABLE_ON_REQUEST = 1 << 1,
    TABLE_STARTS_AT_ZERO = 1 << 2,
    TABLE_MOMENTARY = 1 << 3,
};

/* The bit among a column's stored flags that stands for each aggregate. */
static const unsigned aggregate_bits[] = {
    [AGG_SUM] = 1 << 1, [AGG_MIN] = 1 << 14, [AGG_MAX] = 1 << 15, [AGG_GROUP_TOTAL] = 1 << 16};

static void put_column(struct buffer *out, const struct column *column)
{
    uint64_t scale;
    memcpy(&scale, &column->scale, sizeof scale);
    put_string(out, column->name);
    put_string(out, column->header);
    put_string(out, column->help);
    put_string(out, column->absent);
    put_unsigned(out, column->kind == KIND_TEXT ? STORED_AS_TEXT
                      : column_has_cell(column) ? STORED_AS_NUMBER
                                                : STORED_NOWHERE);
    put_unsigned(out, column->kind);
    put_unsigned(out, column->unit);
    put_unsigned(out, column->flags | aggregate_bits[column->aggregate]);
    put_unsigned(out, scale);
    put_unsigned(out, (uint64_t)column->of);
    put_unsigned(out, (uint64_t)column->per);
    put_unsigned(out, (uint64_t)MAX(column->priority, 0));
}

static void put_table(struct buffer *out, const struct table_spec *spec)
{
    put_string(out, spec->name);
    put_string(out, spec->help);
    put_string(out, spec->extends);
    put_string(out, spec->birth);
    put_string(out, spec->parent);
    put_string(out, spec->order);
    put_string(out, spec->ties);
    put_unsigned(out, (spec->single ? TABLE_SINGLE : 0U) |
                          (spec->on_request ? TABLE_ON_REQUEST : 0U) |
                          (spec->starts_at_zero ? TABLE_STARTS_AT_ZERO : 0U) |
                          (spec_is_momentary(spec) ? TABLE_MOMENTARY : 0U));
    put_unsigned(out, (uint64_t)spec->column_count);
    for (int i = 0; i < spec->column_count; i++)
        put_column(out, &spec->columns[i]);
}

void put_stored_schema(const struct schema *schema, const char *host, const char *filter_text,
                       struct buffer *out)
{
    put_bytes(out, host, strnlen(host, LONGEST_STRING));
    put_string(out, HWTOP_VERSION);
    put_bytes(out, filter_text, strnlen(filter_text, LONGEST_STRING));
    put_unsigned(out, schema->specs.count);
    vector_each(spec, &schema->specs)
        put_table(out, *spec);
}

struct parser {
    struct cursor in;
    struct stored_schema *stored_schema;
};

static const char *get_string(struct parser *parser)
{
    struct text *text = *vector_push(&parser->stored_schema->strings, get_text(&parser->in));
    require(&parser->in, text->length <= LONGEST_STRING);
    return text->bytes;
}

static const char *or_null(const char *string)
{
    return *string ? string : NULL;
}

/* Names and headers are printed without escaping, so only safe characters are accepted. */
static const char *get_name(struct parser *parser)
{
    const char *name = get_string(parser);
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    require(&parser->in, length && length <= LONGEST_NAME && !name[length]);
    return name;
}

static const char *get_header(struct parser *parser)
{
    const char *header = get_string(parser);
    for (const char *at = header; *at; at++)
        require(&parser->in, *at >= ' ' && *at < 0x7f && at - header < LONGEST_NAME);
    return header;
}

static void get_column(struct parser *parser, struct stored_table *table, int index)
{
    struct cursor *in = &parser->in;
    struct column *column = &table->columns[index];
    column->name = get_name(parser);
    column->header = get_header(parser);
    column->help = get_string(parser);
    column->absent = or_null(get_string(parser));
    column->source = "a recording";
    uint64_t storage = get_up_to(in, STORED_AS_TEXT), kind = get_unsigned(in);
    uint64_t unit = get_unsigned(in);
    column->flags = (unsigned)get_unsigned(in);
    for (enum aggregate aggregate = AGG_SUM; aggregate < COUNT_OF(aggregate_bits); aggregate++) {
        if (column->flags & aggregate_bits[aggregate])
            column->aggregate = aggregate;
        column->flags &= ~aggregate_bits[aggregate];
    }
    uint64_t scale = get_unsigned(in);
    column->of = (int)get_up_to(in, (uint64_t)table->spec.column_count - 1);
    column->per = (int)get_up_to(in, (uint64_t)table->spec.column_count - 1);
    column->priority = (int)get_up_to(in, 1000);
    column->added = INT_MAX; /* if this release lacks the column, it follows all of ours */

    memcpy(&column->scale, &scale, sizeof scale);
    require(in, fabs(column->scale) <= 1e30);
    column->unit = unit <= LAST_UNIT ? (enum unit)unit : UNIT_DECIMAL;
    column->kind = kind <= LAST_KIND ? (enum column_kind)kind : KIND_GAUGE;
    if (kind > LAST_KIND) {
        column->kind = storage == STORED_AS_TEXT ? KIND_TEXT : KIND_GAUGE;
        column->flags = COLUMN_INTERNAL;
        column->aggregate = AGG_NONE;
        column->priority = 0;
    }
    require(in, (column->kind == KIND_TEXT) == (storage == STORED_AS_TEXT));
    table->cells |= storage != STORED_NOWHERE ? BIT(index) : 0;
    table->texts |= storage == STORED_AS_TEXT ? BIT(index) : 0;
}

static struct stored_table *get_table(struct parser *parser)
{
    struct table_spec *spec = &(struct table_spec){0};
    spec->name = get_name(parser);
    spec->help = get_string(parser);
    spec->extends = or_null(get_string(parser));
    spec->birth = or_null(get_string(parser));
    spec->parent = or_null(get_string(parser));
    spec->order = or_null(get_string(parser));
    spec->ties = or_null(get_string(parser));
    uint64_t flags = get_unsigned(&parser->in);
    spec->single = flags & TABLE_SINGLE;
    spec->on_request = flags & TABLE_ON_REQUEST;
    spec->starts_at_zero = flags & TABLE_STARTS_AT_ZERO;
    spec->kind = flags & TABLE_MOMENTARY ? TABLE_EVENTS : TABLE_STATE;
    spec->column_count = (int)get_up_to(&parser->in, COLUMN_LIMIT);
    struct stored_table *table = stored_table_new(spec, spec->column_count);
    for (int i = 0; i < spec->column_count && !parser->in.failed; i++)
        get_column(parser, table, i);
    return table;
}

struct stored_schema *parse_stored_schema(const struct buffer *payload)
{
    struct stored_schema *stored_schema = xcalloc(1, sizeof *stored_schema);
    struct parser parser = {cursor_over(payload), stored_schema};
    stored_schema->host = get_string(&parser);
    stored_schema->release = get_string(&parser);
    stored_schema->filter_text = get_string(&parser);
    for (uint64_t left = get_up_to(&parser.in, SLOT_LIMIT); left && !parser.in.failed; left--)
        vector_push(&stored_schema->tables, get_table(&parser));
    if (!parser.in.failed)
        return stored_schema;
    stored_schema_free(stored_schema);
    return NULL;
}

void stored_schema_free(struct stored_schema *stored_schema)
{
    vector_each(table, &stored_schema->tables)
        free(*table);
    vector_each(string, &stored_schema->strings)
        text_unref(*string);
    vector_free(&stored_schema->tables);
    vector_free(&stored_schema->strings);
    free(stored_schema);
}
