/* The panel under the list of hosts. A sentence that several hosts have is shown once. */
#include "ui/pages/hosts.h"

#define MOST_LINES_OF_PROBLEM 4
#define INDENT 2
#define NAMES_SHOWN 3
#define LEAST_LIST_LINES 8

struct problem {
    const struct text *text, *fix;
    enum severity severity;
    bool is_selected; /* the host that the user has selected has it */
    size_t order, host_count;
    struct buffer line; /* the hosts' names, and at last the whole paragraph */
};

typedef VECTOR(struct problem) problem_vector;

static const struct text *text_of(struct ui *ui, const struct row *row, const char *column)
{
    return field_value(ui->shown, schema_field(ui->schema, "host_problems", column),
                       (struct row_pair){row})
        .text;
}

static void add_problem(struct ui *ui, problem_vector *problems, const struct row *row,
                        bool is_selected)
{
    const struct text *text = text_of(ui, row, "text");
    struct problem *problem = NULL;
    vector_each(known, problems)
        problem = text_equal(known->text, text) ? known : problem;
    if (!problem) {
        struct problem first = {text, .order = problems->count};
        problem = vector_push(problems, first);
    }
    if (is_selected || !problem->fix)
        problem->fix = text_of(ui, row, "fix");
    problem->severity = MAX(problem->severity, severity_named(text_of(ui, row, "severity")));
    problem->is_selected |= is_selected;
    if (problem->host_count++ < NAMES_SHOWN)
        buffer_printf(&problem->line, "%s%s", problem->line.length ? ", " : "",
                      text_or(text_of(ui, row, "host"), ""));
}

static int compare_problems(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    return a->is_selected != b->is_selected ? COMPARE(b->is_selected, a->is_selected)
           : a->severity != b->severity     ? COMPARE(b->severity, a->severity)
                                            : COMPARE(a->order, b->order);
}

static void list_problems(struct ui *ui, const struct list *hosts, problem_vector *problems)
{
    const struct table *table = snapshot_table(ui->shown, "host_problems");
    for (size_t i = 0; i < table_size(table); i++)
        add_problem(ui, problems, table->rows.items[i],
                    hosts->pinned && table->rows.items[i]->key.id == hosts->selected_key.id);
    vector_each(problem, problems) {
        if (problem->host_count > NAMES_SHOWN)
            buffer_printf(&problem->line, " and %zu more", problem->host_count - NAMES_SHOWN);
        buffer_printf(&problem->line, ": %s%s%s", text_or(problem->text, ""),
                      problem->fix ? ". Try: " : "", text_or(problem->fix, ""));
    }
    vector_sort(problems, compare_problems);
}

static int lines_of(struct ui *ui, const struct problem *problem, int width)
{
    return paragraph_lines(&ui->canvas, problem->line.bytes, width - INDENT, MOST_LINES_OF_PROBLEM);
}

static void draw_problems(struct ui *ui, const problem_vector *problems, struct rect rect)
{
    char note[NUMBER_SIZE];
    size_t shown = 0;
    struct panel panel = draw_panel(&ui->canvas, rect, "What is wrong", false);
    vector_each(problem, problems) {
        if (panel.inside.height <= 0)
            break;
        canvas_put(&ui->canvas, panel.inside.x, panel.inside.y, severity_symbol(problem->severity),
                   severity_style(problem->severity));
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_TEXT, problem->line.bytes, INDENT,
                       MOST_LINES_OF_PROBLEM);
        shown++;
    }
    if (shown < problems->count)
        panel_note(&panel.bottom, STYLE_DIM, FORMAT(note, "%zu more", problems->count - shown));
}

/* The panel gets what the hosts leave, and up to a third of the page if they do not all fit. */
void draw_host_problems(struct ui *ui, struct list *hosts, struct rect *rect)
{
    problem_vector problems = {0};
    list_problems(ui, hosts, &problems);
    int wanted = 2;
    vector_each(problem, &problems)
        wanted += lines_of(ui, problem, rect->width - 4);
    int spare = rect->height - LIST_BORDER_LINES - (int)MAX(hosts->count, 1);
    int height = MAX(spare, MIN(wanted, MIN(rect->height / 3, rect->height - LEAST_LIST_LINES)));
    if (problems.count && height > 2)
        draw_problems(ui, &problems, cut_bottom(rect, height));
    vector_each(problem, &problems)
        buffer_free(&problem->line);
    vector_free(&problems);
}
