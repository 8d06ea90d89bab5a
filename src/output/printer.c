#include "output/printer.h"

#include "output/stacks_text.h"
#include "query/card_use.h"
#include "query/flame.h"
#include "util/parse.h"

static bool has_section(const struct printer *printer, const struct relation *relation)
{
    vector_each(section, &printer->sections)
        if (section->relation == relation)
            return true;
    return false;
}

static void add_section(struct printer *printer, const struct relation *relation)
{
    if (!has_section(printer, relation))
        vector_push(&printer->sections, (struct section){.relation = relation});
}

static void add_default_sections(struct printer *printer, const struct schema *schema)
{
    const char *const text_tables[] = {printer->filter->scopes.count ? "cgroups" : "system",
                                       "processes"};
    if (printer->format == FORMAT_JSON) {
        vector_each(relation, &schema->relations)
            if (!relation->spec->on_request)
                add_section(printer, relation);
        return;
    }
    array_each(name, text_tables) {
        const struct relation *relation = schema_relation(schema, *name);
        if (relation && (printer->format == FORMAT_TEXT || equals(*name, "processes")))
            add_section(printer, relation);
    }
    const struct relation *findings = schema_relation(schema, "findings");
    if (findings && printer->format == FORMAT_TEXT)
        vector_push(&printer->sections, (struct section){findings, .if_any = true});
}

static bool add_named_sections(struct printer *printer, const struct schema *schema, char *list,
                               struct buffer *problem)
{
    for (const char *name; (name = next_item(&list));) {
        const struct relation *relation = schema_find_relation(schema, name);
        if (relation) {
            add_section(printer, relation);
            continue;
        }
        buffer_printf(problem, "--tables: no table '%s'; the tables are", name);
        vector_each(known, &schema->relations)
            buffer_printf(problem, "%s %s", known == schema->relations.items ? "" : ",",
                          known->spec->name);
        return false;
    }
    if (!printer->sections.count)
        buffer_printf(problem, "--tables: the list of tables is empty");
    else if (printer->format == FORMAT_CSV && printer->sections.count > 1)
        buffer_printf(problem, "--tables: CSV holds one table; use --format json for several");
    else if (printer->format == FORMAT_FOLDED &&
             (printer->sections.count > 1 ||
              !relation_has_stacks(printer->sections.items->relation)))
        buffer_printf(problem,
                      "--tables: --format folded needs exactly one table: profile or offcpu");
    return problem->length == 0;
}

/* Looks up a name that the user typed: "column" or "table.column". */
static const struct field *section_field(const struct section *section, const char *typed)
{
    const char *table = section->relation->spec->name;
    if (section->if_any)
        return NULL;
    if (starts_with(typed, table) && typed[strlen(table)] == '.')
        typed += strlen(table) + 1;
    return relation_lookup(section->relation, typed);
}

static bool check_column(const struct printer *printer, const struct schema *schema,
                         const char *option, const char *name, struct buffer *problem)
{
    const struct relation *likeliest = printer->sections.items[0].relation;
    vector_each(section, &printer->sections) {
        if (section_field(section, name))
            return true;
        if (equals(section->relation->spec->name, "processes"))
            likeliest = section->relation;
    }
    buffer_printf(problem, "%s: ", option);
    vector_each(relation, &schema->relations) {
        if (relation_lookup(relation, name)) {
            buffer_printf(problem, "'%s' needs --tables %s", name, relation->spec->name);
            return false;
        }
    }
    relation_explain_unknown(likeliest, name, problem);
    buffer_printf(problem, " (see --list-columns)");
    return false;
}

/* Rejects a --sort column that exists only in a single-row table, because it would sort nothing. */
static bool check_sort(const struct printer *printer, const struct schema *schema, const char *name,
                       struct buffer *problem)
{
    const struct relation *unsorted = NULL, *single = NULL;
    if (!check_column(printer, schema, "--sort", name, problem))
        return false;
    vector_each(section, &printer->sections) {
        const struct relation *relation = section->relation;
        bool has_column = section_field(section, name);
        if (relation->spec->single)
            single = has_column ? relation : single;
        else if (has_column)
            return true;
        else if (!unsorted || equals(relation->spec->name, "processes"))
            unsorted = relation;
    }
    if (!unsorted || !single)
        return true;
    buffer_printf(problem, "--sort: '%s' is a column of %s, which has only one row; there is ",
                  name, single->spec->name);
    relation_explain_unknown(unsorted, name, problem);
    return false;
}

/*
 * --columns applies to each table that has all of the named columns, so "pid,name" does not change
 * the disks table. If no table has all of them, each table prints the named columns that it has.
 */
static bool choose_columns(struct printer *printer, const struct schema *schema, char *list,
                           struct buffer *problem)
{
    size_t named = 0;
    bool any_has_all = false;
    for (const char *name; (name = next_item(&list)); named++) {
        if (!check_column(printer, schema, "--columns", name, problem))
            return false;
        vector_each(section, &printer->sections) {
            const struct field *field = section_field(section, name);
            if (field)
                vector_push(&section->fields, field);
        }
    }
    vector_each(section, &printer->sections)
        any_has_all |= section->fields.count == named;
    vector_each(section, &printer->sections)
        if (any_has_all && section->fields.count < named)
            section->fields.count = 0;
    if (!named)
        buffer_printf(problem, "--columns: the list of columns is empty");
    return named > 0;
}

/* Columns that later releases added go last, and otherwise the screen's order stays. */
static int compare_csv_places(const void *left, const void *right)
{
    const struct field *a = *(const struct field *const *)left;
    const struct field *b = *(const struct field *const *)right;
    return a->column->added != b->column->added ? COMPARE(a->column->added, b->column->added)
                                                : COMPARE(a, b);
}

static void finish_section(const struct printer *printer, struct section *section,
                           const struct print_choice *choice)
{
    const struct relation *relation = section->relation;
    section->by_default = !section->fields.count;
    if (section->by_default && printer->format == FORMAT_TEXT)
        relation_default_fields(relation, &section->fields);
    if (!section->fields.count)
        relation_all_fields(relation, &section->fields);
    if (section->by_default && printer->format == FORMAT_CSV)
        vector_sort(&section->fields, compare_csv_places);

    const struct field *chosen = choice->sort ? section_field(section, choice->sort) : NULL;
    const struct field *usual = relation_find_field(relation, relation->spec->order);
    section->order = (struct sort_order){chosen ? chosen : usual, .busiest = !chosen};

    /*
     * --top keeps the busiest rows, so it does not cut tables that are plain lists, such as cpus.
     */
    bool ranked = !section->if_any &&
                  (chosen || printer->sections.count == 1 || order_descends(&section->order));
    section->limit = ranked && choice->top ? (size_t)choice->top : SIZE_MAX;
    section->order.reversed = ranked && choice->reversed;
}

/*
 * In text, each table is followed by its `printed_with` table, unless the user chose its columns.
 */
static void add_followers(struct printer *printer, const struct schema *schema)
{
    for (size_t i = 0; i < printer->sections.count; i++) {
        const struct section *leader = &printer->sections.items[i];
        const char *name = leader->by_default ? leader->relation->spec->printed_with : NULL;
        struct section follower = {name ? schema_relation(schema, name) : NULL, .follows = true};
        if (!follower.relation || has_section(printer, follower.relation))
            continue;
        finish_section(printer, &follower, &(struct print_choice){FORMAT_TEXT});
        vector_insert(&printer->sections, i + 1, follower);
    }
}

bool printer_init(struct printer *printer, const struct schema *schema,
                  const struct print_choice *choice, const struct filter *filter,
                  struct buffer *problem)
{
    *printer =
        (struct printer){choice->format, choice->ascii, filter, choice->stacks && !choice->columns,
                         choice->host,   choice->shared};
    filter_set(&printer->words, choice->words);
    char *tables = choice->tables ? xstrdup(choice->tables) : NULL;
    char *columns = choice->columns ? xstrdup(choice->columns) : NULL;
    if (!tables)
        add_default_sections(printer, schema);
    bool valid = (!tables || add_named_sections(printer, schema, tables, problem)) &&
                 (!columns || choose_columns(printer, schema, columns, problem)) &&
                 (!choice->sort || check_sort(printer, schema, choice->sort, problem));
    if (valid && choice->words && !has_section(printer, schema_relation(schema, "processes"))) {
        buffer_printf(problem,
                      "--filter narrows only the table processes; use --where for another");
        valid = false;
    }
    free(tables);
    free(columns);
    vector_each(section, &printer->sections)
        finish_section(printer, section, choice);
    if (printer->format == FORMAT_TEXT)
        add_followers(printer, schema);
    return valid;
}

void printer_free(struct printer *printer)
{
    vector_each(section, &printer->sections) {
        vector_free(&section->fields);
        vector_free(&section->widths);
        view_free(&section->view);
    }
    vector_free(&printer->sections);
    free(printer->words);
}

void shared_print_free(struct shared_print *shared)
{
    strings_free(&shared->csv_columns);
    vector_free(&shared->widths);
}

void printer_count_sample(struct printer *printer)
{
    printer->printed++;
    if (printer->shared)
        printer->shared->has_printed = true;
}

void printer_request(const struct printer *printer, struct request *request)
{
    vector_each(section, &printer->sections) {
        if (section->if_any)
            continue;
        vector_each(field, &section->fields)
            if (section->by_default)
                request_unnamed_field(request, *field);
            else
                request_field(request, *field);
        request_field(request, section->order.field);
        if (equals(section->relation->spec->name, "processes"))
            expression_request(printer->words, section->relation, request);
    }
    vector_copy(&request->focus, &printer->filter->pids);
    request->all_threads = !printer->filter->pids.count;
}

static bool has_only_events(const struct printer *printer)
{
    vector_each(section, &printer->sections)
        if (!spec_is_momentary(section->relation->spec))
            return false;
    return true;
}

/* In text, a default column with COLUMN_OPTIONAL is printed only if some row has a value in it. */
static void drop_empty_columns(struct section *section)
{
    relation_default_fields(section->relation, &section->fields);
    for (size_t i = section->fields.count; i--;) {
        bool used = !(section->fields.items[i]->column->flags & COLUMN_OPTIONAL);
        for (size_t line = 0; !used && line < section->count; line++)
            used = view_value(&section->view, line, section->fields.items[i]).known;
        if (!used)
            vector_remove(&section->fields, i);
    }
}

static void print_stacks(const struct printer *printer, const struct snapshot *snapshot,
                         struct buffer *out)
{
    buffer_repeat(out, '\n', printer_continues(printer));
    print_stacks_text(snapshot, printer->filter, (struct stacks_style){printer->ascii}, out);
}

static const struct text *bus_id_at(const struct section *section, size_t line)
{
    return view_value(&section->view, line, relation_find_field(section->relation, "bus_id")).text;
}

/* The holders and parts of a card are left out together with the card. */
static void keep_rows_of_cards(struct section *follower, const struct section *cards)
{
    for (size_t line = follower->view.lines.count; line--;) {
        bool is_printed = false;
        for (size_t card = 0; card < cards->count; card++)
            is_printed |= text_equal(bus_id_at(follower, line), bus_id_at(cards, card));
        if (!is_printed)
            vector_remove(&follower->view.lines, line);
    }
}

void printer_build_views(struct printer *printer, const struct snapshot *snapshot)
{
    const struct section *leader = NULL;
    vector_each(section, &printer->sections) {
        struct filter filter = *printer->filter; /* shares its lists */
        if (printer->words && equals(section->relation->spec->name, "processes"))
            filter.words = printer->words;
        view_build(&section->view, snapshot,
                   &(struct query){section->relation, &filter, section->order});
        if (!section->follows)
            leader = section;
        else if (leader && filter.where.text && equals(leader->relation->spec->name, CARD_TABLE))
            keep_rows_of_cards(section, leader);
        section->count = MIN(section->view.lines.count, section->limit);
        if (section->by_default && printer->format == FORMAT_TEXT && !has_only_events(printer))
            drop_empty_columns(section);
    }
}

void printer_print(struct printer *printer, const struct snapshot *snapshot, struct buffer *out)
{
    printer_build_views(printer, snapshot);
    if (printer->format == FORMAT_JSON)
        print_json(printer, snapshot, out);
    else if (printer->format == FORMAT_CSV)
        print_csv(printer, snapshot, out);
    else if (printer->format == FORMAT_FOLDED)
        print_folded(printer, snapshot, out);
    else if (printer->groups_stacks)
        print_stacks(printer, snapshot, out);
    else if (has_only_events(printer))
        print_event_text(printer, snapshot, out);
    else if (printer->filter->where.text && text_is_empty(printer, snapshot))
        return;
    else
        print_text(printer, snapshot, out);
    printer_count_sample(printer);
}
