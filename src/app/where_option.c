/* Chooses the tables that --where narrows, and shows a mistake with its place. */
#include "app/app.h"
#include "util/parse.h"
#include "util/unicode.h"

#define CONTEXT_BYTES 60 /* of a long expression, so much is shown on each side of the mistake */
#define MAX_SUGGESTED 4

struct choice {
    const char *text;
    struct slot_set tables;
    const struct relation *first; /* of those tables */
    struct mistake mistake;       /* from the table that understood the most of the text */
};

static bool is_later(const struct mistake *a, const struct mistake *b)
{
    return a->comparisons != b->comparisons ? a->comparisons > b->comparisons
                                            : b->lacks_column && !a->lacks_column;
}

static void try_table(struct choice *choice, const struct relation *relation)
{
    struct mistake mistake;
    struct expression *expression = expression_new(choice->text, relation, &mistake);
    if (expression) {
        slots_add(&choice->tables, relation->slot);
        choice->first = choice->first ? choice->first : relation;
    } else if (!choice->mistake.sentence[0] || is_later(&mistake, &choice->mistake)) {
        choice->mistake = mistake;
    }
    expression_free(expression);
}

/* Does nothing once a table has been chosen. `single` picks the tables that have one row. */
static void try_named_tables(struct choice *choice, const struct schema *schema, const char *names,
                             bool single)
{
    if (choice->first || !names)
        return;
    char *copy = xstrdup(names), *rest = copy;
    for (const char *name; (name = next_item(&rest));) {
        const struct relation *relation = schema_find_relation(schema, name);
        if (relation && relation->spec->single == single)
            try_table(choice, relation);
    }
    free(copy);
}

static int width_of(const char *text, size_t from, size_t to, bool ascii, struct buffer *shown)
{
    char *part = xformat("%.*s", (int)(to - from), text + from);
    for (char *blank = part; (blank = strpbrk(blank, "\t\r\n"));)
        *blank = ' ';
    add_displayable(shown, part, ascii);
    int width = display_width(part, ascii);
    free(part);
    return width;
}

static int print_mistake(const char *text, const struct mistake *mistake, bool ascii)
{
    struct buffer shown = {0}, marks = {0};
    size_t at = mistake->at, end = at + MIN(mistake->length, CONTEXT_BYTES);
    size_t from = rise(CONTEXT_BYTES, at), to = MIN(strlen(text), end + CONTEXT_BYTES);
    int before = width_of(text, from, at, ascii, &shown);
    int wrong = width_of(text, at, end, ascii, &shown);
    width_of(text, end, to, ascii, &shown);
    buffer_repeat(&marks, ' ', before + (from ? 3 : 0));
    buffer_repeat(&marks, '^', MAX(wrong, 1));

    print_diagnostic(0, "--where: at character %zu: %s", mistake->character, mistake->sentence);
    fprintf(stderr, "  %s%s%s\n  %s\n", from ? "..." : "", shown.bytes, text[to] ? "..." : "",
            marks.bytes);
    buffer_free(&shown);
    buffer_free(&marks);
    return EXIT_USAGE;
}

static void suggest_tables(struct mistake *mistake, const struct schema *schema,
                           const struct slot_set *tables)
{
    struct buffer names = {0};
    int count = 0;
    vector_each(relation, &schema->relations)
        if (slots_have(tables, relation->slot) && count++ < MAX_SUGGESTED)
            buffer_printf(&names, "%s%s", names.length ? "," : "", relation->spec->name);
    size_t length = strlen(mistake->sentence);
    format_into(mistake->sentence + length, sizeof mistake->sentence - length,
                " (the expression suits --tables %s)", names.bytes);
    buffer_free(&names);
}

int resolve_where(struct app *app, const char *tables, bool uses_other_tables)
{
    const struct schema *schema = app->source->schema;
    struct choice choice = {app->options->where.bytes};
    if (!choice.text)
        return 0;
    try_named_tables(&choice, schema, tables, false);
    try_named_tables(&choice, schema, tables, true);
    try_named_tables(&choice, schema, "processes", false);
    if (!choice.first) {
        struct choice others = {choice.text};
        vector_each(relation, &schema->relations)
            try_table(&others, relation);
        if (!others.first)
            return print_mistake(choice.text, &choice.mistake, app->ascii);
        if (!uses_other_tables) {
            suggest_tables(&choice.mistake, schema, &others.tables);
            return print_mistake(choice.text, &choice.mistake, app->ascii);
        }
        choice = others;
    }
    app->filter.where = (struct where){
        choice.text, choice.tables, slots_have(&choice.tables, schema_slot(schema, "processes"))};
    bool picks_recorded = app->filter.where.picks_processes && !source_takes_requests(app->source);
    if (app->filter.where.picks_processes && !picks_recorded && app->collect.traces.count)
        return print_diagnostic(EXIT_USAGE, "--where cannot choose the processes to trace; use -p, "
                                            "-u, --name, --container or --cgroup");
    /* Back ends measure whatever the other options choose. A replay can narrow its traces. */
    app->collected = app->filter;
    app->collected.where = picks_recorded ? app->filter.where : (struct where){0};
    app->collect.filter = &app->collected;
    return 0;
}
