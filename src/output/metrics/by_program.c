#include "output/metrics/by_program.h"

#include <math.h>

#include "output/metrics/rate_totals.h"
#include "query/aggregate.h"
#include "query/view.h"
#include "util/clock.h"

#define CPU_DECAY_SECONDS 60.0 /* `recent_cpu` decays to 1/e in this time */
/* A program is kept this long after its last process exits. Then its counters restart at 0. */
#define RETENTION_NS (600 * SECOND)
#define MAX_RETAINED 4096 /* with more programs than this, only running ones are kept */
#define MAX_COMMAND_BYTES ((size_t)512)
#define DERIVED_SCALE 1e-3 /* a cell holds a derived value, such as a rate, in thousandths */

enum {
    NAME,
    PROCESSES,
    COMMAND,
    FIRST_AGGREGATE
};

// clang-format off
static const struct column own_columns[] = {
    [NAME] = {"name", "NAME", KIND_TEXT, UNIT_ID, "The kernel's short name for the program",
        .metric.name = "program", .holds = HOLDS_NAME},
    [PROCESSES] = {"processes", "PROCS", KIND_GAUGE, UNIT_COUNT, "The number of processes with this name"},
    [COMMAND] = {"command", "COMMAND", KIND_TEXT, UNIT_ID, "The command line of the program's oldest process",
        .metric.use = METRIC_SECRET, .holds = HOLDS_COMMAND},
};
// clang-format on

struct program {
    uint64_t id;
    struct row *row;
    uint64_t unknown_columns; /* a bit for each column that is unknown for one of its processes */
    uint64_t oldest;          /* the start time of the process that gave the COMMAND cell */
    int64_t seen_ns;
    double recent_cpu;
};

struct programs {
    struct column columns[COLUMN_LIMIT];
    const struct field *process_fields[COLUMN_LIMIT]; /* the origin of each column */
    const struct field *state, *kernel_thread;
    uint64_t counters; /* a bit for each column that is a counter */
    int cpu, rss;
    struct table_spec spec;
    struct schema *schema;
    VECTOR(struct program) all; /* sorted by id */
    struct view view;
};

/* A sum is served only for a gauge or a counter. The other kinds are derived from those two. */
static bool is_served(const struct column *column)
{
    if (!column_aggregates(column) || column->flags & COLUMN_OPT_IN || column->kind == KIND_TEXT)
        return false;
    return column->aggregate != AGG_SUM || column->kind == KIND_GAUGE || column->kind == KIND_RATE;
}

/* A minimum or maximum can fall at any time, so it is always served as a gauge. */
static struct column program_column(const struct column *of_process)
{
    struct column column = *of_process;
    if (column.aggregate == AGG_SUM)
        return column;
    column.kind = KIND_GAUGE;
    column.over_time = TIME_BY_KIND;
    if (of_process->kind != KIND_GAUGE)
        column.scale = DERIVED_SCALE;
    return column;
}

struct programs *programs_new(const struct schema *schema)
{
    struct programs *programs = xcalloc(1, sizeof *programs);
    const struct relation *processes = schema_relation(schema, "processes");
    int count = FIRST_AGGREGATE;
    memcpy(programs->columns, own_columns, sizeof own_columns);
    programs->process_fields[NAME] = relation_field(processes, "name");
    programs->process_fields[COMMAND] = relation_field(processes, "command");
    programs->state = relation_field(processes, "state");
    programs->kernel_thread = relation_field(processes, "kernel_thread");
    vector_each(field, &processes->fields) {
        if (!is_served(field->column) || count == COLUMN_LIMIT)
            continue;
        programs->process_fields[count] = field;
        programs->columns[count] = program_column(field->column);
        programs->counters |= programs->columns[count].kind == KIND_RATE ? BIT(count) : 0;
        count++;
    }
    programs->spec =
        (struct table_spec){"programs", "The busiest and largest programs.", programs->columns,
                            count, .metrics = {.prefix = "program", .labels = {"name"}}};
    programs->cpu = spec_column(&programs->spec, "cpu_percent");
    programs->rss = spec_column(&programs->spec, "rss_bytes");
    programs->schema = schema_new(&(const struct table_spec *){&programs->spec}, 1);
    return programs;
}

void programs_free(struct programs *programs)
{
    if (!programs)
        return;
    vector_each(program, &programs->all)
        row_unref(program->row);
    vector_free(&programs->all);
    view_free(&programs->view);
    schema_free(programs->schema);
    free(programs);
}

const struct relation *programs_relation(const struct programs *programs)
{
    return programs->schema->relations.items;
}

static struct program *program_of(struct programs *programs, const struct row *process)
{
    const char *name = row_string(process, programs->process_fields[NAME]->index);
    /* Drop the CPU and the current work from a kernel thread's name, as in kworker/3:1-events. */
    size_t length =
        row_number(process, programs->kernel_thread->index) ? strcspn(name, "/") : strlen(name);
    uint64_t id = hash_bytes(name, length);
    size_t at = vector_lower_bound(&programs->all, &id, compare_u64s);
    if (at == programs->all.count || programs->all.items[at].id != id) {
        struct program program = {id, row_new(&programs->spec, (struct key){id})};
        struct text *text = text_new(name, length);
        row_set_text(program.row, NAME, text);
        text_unref(text);
        vector_insert(&programs->all, at, program);
    }
    return &programs->all.items[at];
}

static void add_rise(const struct programs *programs, struct program *program, int column,
                     const struct snapshot *snapshot, struct row_pair process)
{
    const struct field *field = programs->process_fields[column];
    double scale = field->column->scale != 0 ? field->column->scale : 1;
    double risen = field_value(snapshot, field, process).number / scale *
                   reading_seconds(snapshot, field->slot);
    row_add(program->row, column, (uint64_t)llround(risen));
    if (column == programs->cpu)
        program->recent_cpu += risen;
}

/* Aggregates a derived value, such as a rate or an age. Returns false if the value is unknown. */
static bool add_derived(const struct programs *programs, struct program *program, int column,
                        const struct snapshot *snapshot, struct row_pair process)
{
    const struct field *field = programs->process_fields[column];
    struct value value = field_value(snapshot, field, process);
    if (value.known)
        aggregate_cell(field->column->aggregate, program->row, column,
                       llround(CLAMP(value.number / DERIVED_SCALE, -9e18, 9e18)));
    return value.known;
}

static void add_process(struct programs *programs, const struct snapshot *snapshot,
                        struct row_pair process)
{
    struct program *program = program_of(programs, process.now);
    struct row *row = program->row;
    char state = *row_string(process.now, programs->state->index);
    bool is_alive = state != 'X' && state != 'Z';
    program->seen_ns = snapshot->time_ns;
    if (is_alive && (!row_has(row, COMMAND) || process.now->key.generation < program->oldest)) {
        program->oldest = process.now->key.generation;
        row_copy_cell(row, COMMAND, process.now, programs->process_fields[COMMAND]->index);
    }
    row_add(row, PROCESSES, is_alive);

    struct row_pair part = process;
    for (int column = FIRST_AGGREGATE, slot = programs->state->slot; column < row->width;
         column++) {
        const struct field *field = programs->process_fields[column];
        if (field->slot != slot) {
            slot = field->slot;
            part = slot == programs->state->slot ? process
                                                 : row_pair_find(snapshot, slot, process.now->key);
        }
        bool is_counter = programs->counters & BIT(column);
        if (!is_counter && !is_alive)
            continue;
        bool known = part.now && row_has(part.now, field->index);
        if (!is_counter && field->column->kind != KIND_GAUGE)
            known = add_derived(programs, program, column, snapshot, process);
        else if (known && !is_counter)
            aggregate_cell(field->column->aggregate, row, column,
                           row_number(part.now, field->index));
        else if (known && part.now != part.before)
            add_rise(programs, program, column, snapshot, process);
        else if (known)
            row_add(row, column, 0);
        if (!known && is_alive && !(field->column->flags & COLUMN_SPARSE))
            program->unknown_columns |= BIT(column);
    }
}

static void forget_old(struct programs *programs, int64_t now_ns)
{
    int64_t timeout = programs->all.count > MAX_RETAINED ? 0 : RETENTION_NS;
    size_t kept = 0;
    vector_each(program, &programs->all)
        if (now_ns - program->seen_ns <= timeout)
            programs->all.items[kept++] = *program;
        else
            row_unref(program->row);
    programs->all.count = kept;
}

void programs_add(struct programs *programs, const struct snapshot *snapshot,
                  const struct filter *filter)
{
    double decay = exp(-to_seconds(snapshot->interval_ns) / CPU_DECAY_SECONDS);
    vector_each(program, &programs->all) {
        row_unset(program->row, COMMAND);
        program->row->known &= programs->counters | BIT(NAME);
        row_set(program->row, PROCESSES, 0);
        program->unknown_columns = 0;
        program->recent_cpu *= decay;
    }
    view_build(&programs->view, snapshot, &(struct query){programs->state->relation, filter});
    vector_each(process, &programs->view.rows)
        add_process(programs, snapshot, *process);
    forget_old(programs, snapshot->time_ns);
}

static void add_top_programs(const struct programs *programs, bool by_cpu, size_t until,
                             struct table *table)
{
    sort_vector entries = {0};
    for (uint32_t i = 0; i < programs->all.count; i++) {
        const struct program *program = &programs->all.items[i];
        double size =
            by_cpu ? program->recent_cpu : (double)row_number(program->row, programs->rss);
        if (!table_find_id(table, program->id))
            vector_push(&entries, (struct sort_entry){size, .index = i, .known = true});
    }
    sort_entries(&entries, true);
    for (size_t i = 0; i < entries.count && table->rows.count < until; i++) {
        const struct program *program = &programs->all.items[entries.items[i].index];
        struct row *row = row_copy(program->row);
        const struct text *command = row_text(row, COMMAND);
        row->known &= ~program->unknown_columns;
        if (command && command->length > MAX_COMMAND_BYTES) {
            struct text *beginning = text_new(command->bytes, MAX_COMMAND_BYTES);
            row_set_text(row, COMMAND, beginning);
            text_unref(beginning);
        }
        table_take(table, row);
    }
    table_seal(table);
    vector_free(&entries);
}

struct snapshot *programs_choose(const struct programs *programs, size_t limit)
{
    struct snapshot *snapshot = snapshot_new(programs->schema);
    struct table *table = table_new(&programs->spec, 0, -1);
    add_top_programs(programs, true, limit - limit / 2, table);
    add_top_programs(programs, false, limit, table);
    snapshot_put(snapshot, 0, table);
    return snapshot;
}
