#include "ui/pages/container_list.h"

#include <math.h>

#include "query/aggregate.h"
#include "ui/state/page.h"
#include "ui/widgets/abbreviation.h"
#include "ui/widgets/list_layout.h"

#define THROTTLED_PERCENT 10
#define MOST_ANCESTORS 32
#define STATE_PRIORITY 22
#define NEWS_PRIORITY 29
#define WIDEST_NAME_ON_LINE 22

#define CPUS_HELP                                                                        \
    "CPUs in use, and the limit; ! means that the limit throttles it. Without a limit, " \
    "the bar is hollow and shows the share of the machine"
#define MEMORY_HELP "The working set, as in docker stats, and the limit"
#define STATE_HELP "Running, paused, or how often in a row it has failed and started again"

static struct value value_of(const struct list *list, size_t line, const char *column)
{
    return view_value(&list->view, line, relation_field(list->relation, column));
}

/* "0", "0.04", "16.1" or "128" */
static const char *format_cpus(char out[NUMBER_SIZE], struct value percent)
{
    double cpus = percent.number / 100;
    if (!percent.known)
        return "-";
    return format_fixed(out, cpus, cpus < 0.005 || cpus >= 99.95 ? 0 : cpus < 0.995 ? 2 : 1);
}

/* Without a limit of its own, the bar is hollow and is measured against the whole machine. */
static struct segment bar_against(struct value used, struct value limit, double machine,
                                  enum style style)
{
    double most = value_or(limit, machine);
    return (struct segment){used.known && most > 0 ? used.number / most : NAN, style, !limit.known};
}

static bool is_paused(const struct list *list, size_t line)
{
    return value_of(list, line, "frozen").number != 0;
}

static bool shows_state(const struct list *list)
{
    vector_each(column, &list->columns)
        if (column->shown && equals(column->field->column->name, "frozen"))
            return true;
    return false;
}

static void write_cpus(struct formatted_cell *cell, const struct list *list, size_t line)
{
    char used[NUMBER_SIZE], most[NUMBER_SIZE] = "";
    struct value cpu = value_of(list, line, "cpu_percent");
    struct value limit = value_of(list, line, "cpu_limit_percent");
    bool is_throttled = value_of(list, line, "throttled_percent").number >= THROTTLED_PERCENT;
    if (limit.known)
        format_exact(most, limit.number / 100, 2);
    FORMAT(cell->text, "%4s %s %s%s", format_cpus(used, cpu), limit.known ? "of" : "", most,
           is_throttled ? "!" : "");
    cell->style = is_throttled ? STYLE_WARNING : cpu.number < 0.5 ? STYLE_DIM : STYLE_TEXT;
    cell->bar = bar_against(cpu, limit, 100 * system_value(list->view.snapshot, "cpu_count").number,
                            is_throttled ? STYLE_WARNING : STYLE_CPU);
    cell->history_top = limit.number;
    if (cpu.number < 0.5 && is_paused(list, line) && !shows_state(list)) {
        FORMAT(cell->text, "paused");
        cell->style = STYLE_WARNING;
    }
}

/* A limit is a round number, so "64.0G" becomes "64G". */
static const char *format_limit(char out[NUMBER_SIZE], double bytes)
{
    char *zero = strstr(format_bytes(out, bytes), ".0");
    if (zero)
        memmove(zero, zero + 2, strlen(zero + 2) + 1);
    return out;
}

static void write_memory(struct formatted_cell *cell, const struct list *list, size_t line)
{
    char used[NUMBER_SIZE], most[NUMBER_SIZE];
    struct value memory = value_of(list, line, "memory_bytes");
    struct value limit = value_of(list, line, "memory_limit_bytes");
    double percent = value_of(list, line, "memory_of_limit_percent").number;
    FORMAT(cell->text, "%5s%s%s", memory.known ? format_bytes(used, memory.number) : "-",
           limit.known ? "/" : "", limit.known ? format_limit(most, limit.number) : "");
    cell->style = memory.number > 0 ? style_of_fill(percent, STYLE_TEXT) : STYLE_DIM;
    cell->bar =
        bar_against(memory, limit, system_value(list->view.snapshot, "memory_total_bytes").number,
                    style_of_fill(percent, STYLE_MEMORY));
}

static void write_memory_alone(struct formatted_cell *cell, const struct list *list, size_t line)
{
    write_memory(cell, list, line);
    cell->text[strcspn(cell->text, "/")] = '\0';
}

static int restarts_of(const struct list *list, size_t line)
{
    const struct snapshot *snapshot = list->view.snapshot;
    const struct relation *series = schema_relation(snapshot->schema, "container_restarts");
    const struct table *table = series ? snapshot->now[series->slot] : NULL;
    for (size_t i = 0; i < table_size(table); i++) {
        struct row_pair pair = {table->rows.items[i]};
        if (text_equal(field_value(snapshot, relation_field(series, "cgroup"), pair).text,
                       value_of(list, line, "path").text))
            return to_int(field_value(snapshot, relation_field(series, "restarts"), pair));
    }
    return 0;
}

static void write_state(struct formatted_cell *cell, const struct list *list, size_t line)
{
    int restarts = restarts_of(list, line);
    if (is_paused(list, line) || !restarts)
        FORMAT(cell->text, "%s", is_paused(list, line) ? "paused" : "running");
    else
        FORMAT(cell->text, "%d restart%s", restarts, restarts == 1 ? "" : "s");
    cell->style = is_paused(list, line) || restarts ? STYLE_WARNING : STYLE_DIM;
}

static void write_counts(struct pen *pen, const struct list *list)
{
    const struct field *frozen = relation_field(list->relation, "frozen");
    const struct table *series = snapshot_table(list->view.snapshot, "container_restarts");
    size_t paused = 0, restarting = 0;
    for (size_t line = 0; line < list->view.lines.count; line++) {
        bool is_frozen = view_value(&list->view, line, frozen).number != 0;
        paused += is_frozen;
        restarting += !is_frozen && table_size(series) && restarts_of(list, line) > 0;
    }
    pen_count(pen, STYLE_DIM, list->view.lines.count - paused - restarting, "running", true);
    if (paused)
        pen_count(pen, STYLE_WARNING, paused, "paused", false);
    if (restarting)
        pen_count(pen, STYLE_WARNING, restarting, "restarting", false);
}

// clang-format off
static const struct cell_format cpus_with_history = {"CPUS", write_cpus, .help = CPUS_HELP,
    .least_width = 10, .is_left = true, .has_bar = true, .has_history = true};
static const struct cell_format cpus_now = {"CPUS", write_cpus, .help = CPUS_HELP,
    .least_width = 10, .is_left = true, .has_bar = true};
static const struct cell_format memory_with_bar = {"MEMORY", write_memory, .help = MEMORY_HELP,
    .least_width = 9, .margin = 1, .is_left = true, .has_bar = true};
static const struct cell_format memory_alone = {"MEM", write_memory_alone, .margin = 1};
static const struct cell_format state = {"STATE", write_state, .help = STATE_HELP, .is_left = true};
// clang-format on

void use_container_columns(struct list *list, enum container_columns which)
{
    enum {
        CONTAINERS = ALL_OF_CONTAINERS,
        TREE = ALL_OF_CGROUPS,
        FEW = FEW_OF_CONTAINERS,
        NARROW = FEWEST_OF_CONTAINERS,
        TAB = CONTAINERS | TREE
    };
    static const struct {
        struct named_column choice;
        unsigned lists;
    } columns[] = {
        {{"container", 40}, CONTAINERS | FEW | NARROW},
        {{"owner", 26}, CONTAINERS | FEW},
        {{"pod", 23}, CONTAINERS},
        {{"namespace", 9}, CONTAINERS},
        {{"frozen", STATE_PRIORITY, &state}, CONTAINERS},
        {{"cpu_percent", 39, &cpus_with_history}, CONTAINERS},
        {{"cpu_percent", 39, &cpus_now}, TREE | FEW | NARROW},
        {{"throttled_percent", 21}, TAB},
        {{"memory_bytes", 38, &memory_with_bar}, TAB | FEW},
        {{"memory_bytes", 38, &memory_alone}, NARROW},
        {{"accelerators", 28}, TAB | FEW},
        {{"accelerator_busy_percent", 17}, TAB},
        {{"accelerator_memory_bytes", 17}, TAB},
        {{"read_bytes_per_second", 25}, TAB | FEW},
        {{"write_bytes_per_second", 25}, TAB | FEW},
        {{"receive_bytes_per_second", 19}, CONTAINERS},
        {{"transmit_bytes_per_second", 19}, CONTAINERS},
        {{"network", 14}, CONTAINERS},
        {{"shm_percent", 14}, CONTAINERS},
        {{"oom_kills", 16}, TAB},
        {{"tasks", 12}, TAB},
        {{"task_limit", 2}, TAB},
        {{"cache_bytes", 7}, TAB},
        {{"swap_bytes", 3}, TAB},
        {{"cpu_pressure_percent", 6}, TAB},
        {{"memory_pressure_percent", 5}, TAB},
        {{"io_pressure_percent", 4}, TAB},
        {{"age_seconds", 16}, CONTAINERS},
        {{"runtime", 1}, TAB},
        {{"image", 8}, CONTAINERS},
        {{"name", 40}, TREE},
    };
    list->columns.count = 0;
    array_each(column, columns)
        if (column->lists & which)
            list_add_column(list, &column->choice);
    list->only_with = which == ALL_OF_CGROUPS ? NULL : "container";
    list->write_counts = which == ALL_OF_CGROUPS || !list->relation ? NULL : write_counts;
}

void rank_container_state(struct list *list)
{
    bool has_news = false;
    for (size_t line = 0; line < list->view.lines.count && !has_news; line++)
        has_news = restarts_of(list, line) > 0;
    vector_each(column, &list->columns)
        if (column->format && column->format->write == write_state)
            column->priority = has_news ? NEWS_PRIORITY : STATE_PRIORITY;
}

/* A container's figures include the containers inside it. */
static bool is_inside_listed(const struct list *list, struct row_pair cgroup,
                             const struct field *parent, const struct field *container)
{
    const struct snapshot *snapshot = list->view.snapshot;
    size_t line;
    for (int depth = 0; depth < MOST_ANCESTORS && row_has(cgroup.now, parent->index); depth++) {
        cgroup.now =
            table_find_id(snapshot->now[parent->slot], row_counter(cgroup.now, parent->index));
        if (!cgroup.now)
            return false;
        if (row_has(cgroup.now, container->index) && view_find(&list->view, cgroup.now->key, &line))
            return true;
    }
    return false;
}

void note_container_totals(struct pen *border, const struct list *list)
{
    const struct field *cpu = relation_field(list->relation, "cpu_percent"),
                       *memory = relation_field(list->relation, "memory_bytes"),
                       *parent = relation_field(list->relation, "parent"),
                       *container = relation_field(list->relation, "container");
    struct value cpus = {0}, bytes = {0};
    for (size_t line = 0; line < list->view.lines.count; line++) {
        if (is_inside_listed(list, view_row_pair(&list->view, line), parent, container))
            continue;
        aggregate_value(AGG_SUM, &cpus, view_value(&list->view, line, cpu));
        aggregate_value(AGG_SUM, &bytes, view_value(&list->view, line, memory));
    }
    char used[NUMBER_SIZE], size[NUMBER_SIZE], note[4 * NUMBER_SIZE];
    if (cpus.known)
        panel_note(border, STYLE_TEXT,
                   FORMAT(note, "%s%s of %d CPUs  memory %s%s", cpus.partial ? ">" : "",
                          format_cpus(used, cpus),
                          to_int(system_value(list->view.snapshot, "cpu_count")),
                          bytes.known && bytes.partial ? ">" : "",
                          value_brief(size, memory->column, bytes)));
}

void pen_busiest_containers(struct pen *pen, const struct list *list)
{
    const struct field *container = relation_field(list->relation, "container");
    struct nearby_texts nearby = {0};
    char number[NUMBER_SIZE], figure[2 * NUMBER_SIZE];
    pen_text(pen, STYLE_TITLE, "Containers ");
    if (list->view.lines.count && value_of(list, 0, "cpu_percent").number >= 0.5)
        pen_format(pen, STYLE_DIM, "%zu", list->view.lines.count);
    else
        write_counts(pen, list);
    for (size_t line = 0; line < list->view.lines.count; line++) {
        const struct text *name = view_value(&list->view, line, container).text;
        struct value cpu = value_of(list, line, "cpu_percent");
        int width = text_width(pen->canvas, name->bytes), shown = MIN(width, WIDEST_NAME_ON_LINE);
        FORMAT(figure, " %s%s", format_cpus(number, cpu), line ? "" : " CPUs");
        if (cpu.number < 0.5 || 2 + shown + (int)strlen(figure) > pen_room(pen))
            break;
        struct pen cell = {pen->canvas, pen->x + 2, pen->y, pen->x + 2 + shown};
        pen_abbreviated(&cell, STYLE_TEXT, name->bytes,
                        width > shown ? first_difference(&nearby, list, container, name) : 0);
        pen->x = cell.end;
        pen_text(pen, STYLE_CPU, figure);
    }
    vector_free(&nearby.texts);
}

void pen_cpus(struct pen *pen, struct shown_row row, const char *used, const char *limit)
{
    char amount[NUMBER_SIZE], most[NUMBER_SIZE], text[3 * NUMBER_SIZE];
    struct value bound = row_fetch(row, limit);
    FORMAT(text, "%s%s%s CPU%s", format_cpus(amount, row_fetch(row, used)),
           bound.known ? " of " : "", bound.known ? format_exact(most, bound.number / 100, 2) : "",
           bound.number == 100 ? "" : "s");
    if (text_width(pen->canvas, text) >= pen_room(pen))
        *strrchr(text, ' ') = '\0';
    if (text_width(pen->canvas, text) < pen_room(pen))
        pen_format(pen, STYLE_TEXT, "%s ", text);
    pen->x++;
}
