#include "source/host_tables.h"

#include <math.h>

#include "findings/findings.h"
#include "query/card_use.h"
#include "query/job_time.h"

#define MOST_CARDS 256  /* of one host */
#define MOST_PROBLEMS 8 /* of one host */
#define NOTABLE_CLOCK_OFFSET (5 * SECOND)
#define LONGEST_TEXT 1024
#define THOUSANDTHS 0.001

enum {
    HOST_ORDER,
    HOST_NAME,
    HOST_STATE,
    HOST_CARDS,
    HOST_FREE_CARDS,
    HOST_CAUSE,
    HOST_LASTED,
    HOST_RETRY_IN,
    HOST_SEVERITY,
    HOST_PROBLEM_COUNT,
    HOST_PROBLEM,
    FIRST_COPIED_HOST_COLUMN
};

/* A column that is copied from the column of the same name in a host's sample. */
#define NUMBER(name, header, unit, help, ...)                                   \
    {                                                                           \
        name, header, KIND_GAUGE, unit, help, .scale = THOUSANDTHS, __VA_ARGS__ \
    }
#define TEXT(name, header, help, ...)                       \
    {                                                       \
        name, header, KIND_TEXT, UNIT_ID, help, __VA_ARGS__ \
    }

// clang-format off
static const struct column host_columns[] = {
    [HOST_ORDER] = {"position", "#", KIND_GAUGE, UNIT_ID, "The host's place in the list that hwtop was given"},
    [HOST_NAME] = TEXT("host", "HOST", "The name that ssh is given, or that the recording has",
        .flags = COLUMN_SEARCHED),
    [HOST_STATE] = TEXT("state", "STATE", "up, connecting, late, absent or down", .flags = COLUMN_SEARCHED),
    [HOST_CARDS] = {"cards", "CARDS", KIND_GAUGE, UNIT_COUNT,
        "A mark for each card: a bar if it is busy, a ring if it is held, a dot if it is free, "
        "! if it only waits, and a cross if it has a fault", .flags = COLUMN_OPTIONAL},
    [HOST_FREE_CARDS] = {"free_cards", "FREE", KIND_GAUGE, UNIT_COUNT,
        "The cards that work, and that no process holds", .flags = COLUMN_OPTIONAL, .aliases = "free"},
    [HOST_CAUSE] = {"cause", "CAUSE", KIND_TEXT, .flags = COLUMN_INTERNAL | COLUMN_SEARCHED},
    [HOST_LASTED] = {"lasted_seconds", "FOR", KIND_GAUGE, UNIT_SECONDS, .flags = COLUMN_INTERNAL},
    [HOST_RETRY_IN] = {"retry_seconds", "RETRY", KIND_GAUGE, UNIT_SECONDS, .flags = COLUMN_INTERNAL},
    [HOST_SEVERITY] = TEXT("severity", "SEVERITY", "How serious the worst finding is",
        .flags = COLUMN_SEARCHED, .highlight = HIGHLIGHT_SEVERITY),
    [HOST_PROBLEM_COUNT] = {"findings", "FINDINGS", KIND_GAUGE, UNIT_COUNT, "The number of findings"},
    [HOST_PROBLEM] = TEXT("finding", "WORST FINDING", "The most serious finding, and how many more there are",
        .flags = COLUMN_SEARCHED | COLUMN_LONG),
    NUMBER("cpu_percent", "CPU", UNIT_PERCENT, "Busy time; 100 is all of the host's CPUs", .aliases = "cpu"),
    NUMBER("cpu_count", "CPUS", UNIT_COUNT, "The host's online CPUs", .flags = 0),
    NUMBER("load_1", "LOAD", UNIT_DECIMAL, "The load average over one minute", .flags = 0),
    NUMBER("memory_used_percent", "MEMORY", UNIT_PERCENT, "The share of the memory that is in use",
        .flags = COLUMN_SATURATION),
    NUMBER("memory_total_bytes", "OF", UNIT_BYTES, "The host's memory", .highlight = HIGHLIGHT_NEVER),
    NUMBER("network_receive_bytes_per_second", "NET-IN/s", UNIT_BYTES, "Data received over the network",
        .highlight = HIGHLIGHT_NEVER),
    NUMBER("network_transmit_bytes_per_second", "NET-OUT/s", UNIT_BYTES, "Data sent over the network",
        .highlight = HIGHLIGHT_NEVER),
    NUMBER("disk_read_bytes_per_second", "READ/s", UNIT_BYTES, "Data read from disks",
        .highlight = HIGHLIGHT_NEVER),
    NUMBER("disk_write_bytes_per_second", "WRITE/s", UNIT_BYTES, "Data written to disks",
        .highlight = HIGHLIGHT_NEVER),
};

enum {
    CARD_ORDER,
    CARD_HOST,
    CARD_USE,
    CARD_USE_CODE,
    FIRST_COPIED_CARD_COLUMN
};

static const struct column card_columns[] = {
    [CARD_ORDER] = {"position", "#", KIND_GAUGE, UNIT_ID, "The order of the hosts, and of each host's cards"},
    [CARD_HOST] = TEXT("host", "HOST", "The card's host", .flags = COLUMN_SEARCHED),
    [CARD_USE] = TEXT("use", "USE", "Whether the card is free, held or busy; or its state if it has a fault",
        .flags = COLUMN_SEARCHED),
    [CARD_USE_CODE] = {"use_code", "USE", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    NUMBER("index", "GPU", UNIT_ID, "The card's number on its host", .flags = 0),
    TEXT("name", "NAME", "The product name", .flags = COLUMN_SEARCHED),
    NUMBER("busy_percent", "BUSY", UNIT_PERCENT, "Utilisation, as the driver reports it", .flags = 0),
    NUMBER("memory_used_bytes", "MEMORY", UNIT_BYTES, "The card's memory that is in use, and its total",
        .flags = 0),
    NUMBER("memory_total_bytes", "MEM-MAX", UNIT_BYTES, "The card's total memory", .flags = 0),
    NUMBER("temperature_celsius", "TEMP", UNIT_CELSIUS, "The chip's temperature", .flags = COLUMN_OPTIONAL),
    NUMBER("power_watts", "POWER", UNIT_WATTS, "The power that the card draws", .flags = COLUMN_OPTIONAL),
    TEXT("held_by", "HELD BY", "Each holder's container, or else its process name",
        .flags = COLUMN_SEARCHED | COLUMN_LONG | COLUMN_SPARSE),
    TEXT("users", "USER", "The users whose processes hold the card", .flags = COLUMN_SEARCHED | COLUMN_OPTIONAL),
    NUMBER("held_seconds", "FOR", UNIT_SECONDS, "How long the card has had a holder",
        .flags = COLUMN_OPTIONAL | COLUMN_SPARSE),
};

enum {
    PROBLEM_HOST,
    PROBLEM_SEVERITY,
    PROBLEM_TEXT,
    PROBLEM_FIX
};

static const struct column problem_columns[] = {
    [PROBLEM_HOST] = {"host", "HOST", KIND_TEXT},
    [PROBLEM_SEVERITY] = {"severity", "SEVERITY", KIND_TEXT},
    [PROBLEM_TEXT] = {"text", "PROBLEM", KIND_TEXT},
    [PROBLEM_FIX] = {"fix", "FIX", KIND_TEXT},
};
// clang-format on

static const struct table_spec host_spec = {"hosts", COLUMNS(host_columns), .order = "position"};
static const struct table_spec card_spec = {"host_cards", COLUMNS(card_columns),
                                            .order = "position"};
static const struct table_spec problem_spec = {"host_problems", COLUMNS(problem_columns)};

struct tables {
    struct table *hosts, *cards, *problems;
};

struct schema *host_schema_new(const struct schema *own)
{
    const struct table_spec *specs[SLOT_LIMIT] = {&host_spec, &card_spec, &problem_spec};
    size_t count = 3;
    /* A recording from anywhere may have filled the schema, or taken these names. */
    vector_each(spec, &own->specs)
        if (count < SLOT_LIMIT && !starts_with((*spec)->name, "host"))
            specs[count++] = *spec;
    return schema_new(specs, count);
}

struct slot_set overview_slots(const struct schema *schema)
{
    static const char *const names[] = {"system", CARD_TABLE, "findings", "finding_changes",
                                        "events", JOB_TABLE,  "processes"};
    struct slot_set slots = {0};
    array_each(name, names)
        slots_add(&slots, schema_slot(schema, *name));
    return slots;
}

/* A host can send a text of any length, and the pages measure theirs in each drawing. */
static void set_cut_text(struct row *row, int column, const char *text)
{
    char cut[LONGEST_TEXT];
    row_set_string(row, column, FORMAT(cut, "%.*s", LONGEST_TEXT, text));
}

static void copy_cells(struct row *row, const struct table_spec *spec, int first,
                       const struct snapshot *sample, const struct relation *from,
                       struct row_pair pair)
{
    for (int i = first; i < spec->column_count; i++) {
        struct value value = field_value(sample, relation_field(from, spec->columns[i].name), pair);
        if (value.text)
            set_cut_text(row, i, value.text->bytes);
        else if (value.known && fabs(value.number) < 1e15)
            row_set(row, i, llround(value.number / THOUSANDTHS));
    }
}

static void add_cards(struct tables *tables, struct row *host, const struct snapshot *sample)
{
    const struct relation *relation = schema_relation(sample->schema, CARD_TABLE);
    struct view cards = {0};
    view_all_cards(&cards, sample);
    for (size_t line = 0; line < MIN(cards.lines.count, MOST_CARDS); line++) {
        struct row *row = table_add(tables->cards, (struct key){host->key.id, line});
        struct row_pair card = view_row_pair(&cards, line);
        enum card_use use = card_use_of(sample, card);
        const char *state =
            text_or(field_value(sample, relation_field(relation, "state"), card).text, "available");
        bool state_says_more = use >= USE_TROUBLED && !equals(state, "available");
        copy_cells(row, &card_spec, FIRST_COPIED_CARD_COLUMN, sample, relation, card);
        row_set(row, CARD_ORDER, (int64_t)table_size(tables->cards));
        row_copy_cell(row, CARD_HOST, host, HOST_NAME);
        set_cut_text(row, CARD_USE, state_says_more ? state : card_use_name(use));
        row_set(row, CARD_USE_CODE, use);
        row_add(host, HOST_CARDS, 1);
        /* Where no card's use is known, neither is the number of free ones. */
        if (use != USE_UNKNOWN)
            row_add(host, HOST_FREE_CARDS, use == USE_FREE);
    }
    view_free(&cards);
}

/* The first problem of a host is also in the host's own row. */
static void add_problem(struct tables *tables, struct row *host, enum severity severity,
                        const char *text, const char *fix)
{
    uint64_t number = row_counter(host, HOST_PROBLEM_COUNT);
    row_add(host, HOST_PROBLEM_COUNT, 1);
    if (number >= MOST_PROBLEMS)
        return;
    struct row *row = table_add(tables->problems, (struct key){host->key.id, number});
    row_copy_cell(row, PROBLEM_HOST, host, HOST_NAME);
    row_set_string(row, PROBLEM_SEVERITY, severity_name(severity));
    set_cut_text(row, PROBLEM_TEXT, text);
    row_set_string(row, PROBLEM_FIX, fix && *fix ? fix : NULL);
    if (number)
        return;
    row_copy_cell(host, HOST_SEVERITY, row, PROBLEM_SEVERITY);
    row_copy_cell(host, HOST_PROBLEM, row, PROBLEM_TEXT);
}

static void add_findings(struct tables *tables, struct row *host, const struct snapshot *sample)
{
    const struct relation *findings = schema_relation(sample->schema, finding_spec.name);
    struct view view = {0};
    row_set(host, HOST_PROBLEM_COUNT, 0);
    view_build(&view, sample,
               &(struct query){findings, .order = {relation_field(findings, finding_spec.order)}});
    for (size_t line = 0; line < view.lines.count; line++) {
        const struct row *finding = view_row_pair(&view, line).now;
        if (!line || !finding_is_explained(finding))
            add_problem(tables, host, finding_severity(finding), row_string(finding, FINDING_TEXT),
                        NULL);
    }
    view_free(&view);
}

static void note_clock(struct tables *tables, struct row *host, int64_t offset_ns)
{
    char time[NUMBER_SIZE], text[128];
    if (llabs(offset_ns) >= NOTABLE_CLOCK_OFFSET)
        add_problem(tables, host, SEVERITY_NOTICE,
                    FORMAT(text,
                           "its clock is %s %s this machine's, and its pages show its own time",
                           format_duration(time, round(fabs(to_seconds(offset_ns)))),
                           offset_ns > 0 ? "ahead of" : "behind"),
                    NULL);
}

static void add_host(struct tables *tables, const struct host_reading *host, size_t index)
{
    static const char *const states[] = {[HOST_UP] = "up",
                                         [HOST_CONNECTING] = "connecting",
                                         [HOST_LATE] = "late",
                                         [HOST_ABSENT] = "absent",
                                         [HOST_DOWN] = "down"};
    struct row *row = table_add(tables->hosts, (struct key){index});
    row_set(row, HOST_ORDER, (int64_t)index + 1);
    row_set_string(row, HOST_NAME, host->name);
    row_set_string(row, HOST_STATE, states[host->state]);
    if (host->state == HOST_UP) {
        const struct relation *system = schema_relation(host->sample->schema, "system");
        copy_cells(row, &host_spec, FIRST_COPIED_HOST_COLUMN, host->sample, system,
                   row_pair_find(host->sample, system->slot, (struct key){0}));
        add_cards(tables, row, host->sample);
        add_findings(tables, row, host->sample);
        note_clock(tables, row, host->clock_offset_ns);
        return;
    }
    if (host->state == HOST_DOWN)
        add_problem(tables, row, SEVERITY_WARNING, host->cause, host->fix);
    row_unset(row, HOST_PROBLEM);
    row_set_string(row, HOST_CAUSE, host->cause);
    if (host->lasted_ns)
        row_set(row, HOST_LASTED, host->lasted_ns / SECOND);
    if (host->retry_in_ns)
        row_set(row, HOST_RETRY_IN, (host->retry_in_ns + SECOND - 1) / SECOND);
}

struct snapshot *host_tables_new(const struct schema *schema, const struct host_reading *hosts,
                                 size_t count)
{
    struct tables tables = {table_new(&host_spec, 0, -1), table_new(&card_spec, 0, -1),
                            table_new(&problem_spec, 0, -1)};
    struct snapshot *snapshot = snapshot_new(schema);
    for (size_t i = 0; i < count; i++)
        add_host(&tables, &hosts[i], i);
    struct table *const all[] = {tables.hosts, tables.cards, tables.problems};
    array_each(table, all)
        snapshot_put(snapshot, schema_slot(schema, (*table)->spec->name), *table);
    return snapshot;
}
