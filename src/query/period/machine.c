/* The table `machine`: the means and peaks of the whole machine. */
#include "query/period/parts.h"
#include "util/clock.h"

static const struct {
    const char *table, *column;
} sources[MACHINE_MEASURES] = {
    [MEASURE_CPU] = {"system", "cpu_percent"},
    [MEASURE_MEMORY] = {"system", "memory_used_bytes"},
    [MEASURE_READ] = {"system", "disk_read_bytes_per_second"},
    [MEASURE_WRITE] = {"system", "disk_write_bytes_per_second"},
    [MEASURE_RECEIVE] = {"system", "network_receive_bytes_per_second"},
    [MEASURE_TRANSMIT] = {"system", "network_transmit_bytes_per_second"},
    [MEASURE_CARD_BUSY] = {"accelerators", "busy_percent"},
    [MEASURE_CARD_MEMORY] = {"accelerators", "memory_used_bytes"},
};

struct machine_totals *machine_totals_new(const struct schema *schema)
{
    struct machine_totals *machine = xcalloc(1, sizeof *machine);
    for (int i = 0; i < MACHINE_MEASURES; i++) {
        machine->fields[i] = schema_field(schema, sources[i].table, sources[i].column);
        period_series_init(&machine->series[i]);
    }
    machine->cpu_count = schema_field(schema, "system", "cpu_count");
    machine->energy = card_energy_fields(schema);
    machine->cpu_seconds = machine->card_joules = NAN;
    return machine;
}

/* The field's values in all rows, each with a weight of 1. */
static struct mean over_rows(const struct snapshot *sample, const struct field *field)
{
    const struct table *table = sample->now[field->relation->slot];
    struct mean all = {0};
    for (size_t i = 0; i < table_size(table); i++) {
        const struct row *row = table->rows.items[i];
        struct row_pair pair = {row, table_find(sample->before[field->relation->slot], row->key)};
        mean_add(&all, value_or(field_value(sample, field, pair), NAN), 1);
    }
    return all;
}

void machine_totals_add(struct machine_totals *machine, const struct step *step)
{
    const struct snapshot *sample = step->sample;
    for (int i = 0; i < MACHINE_MEASURES; i++) {
        const struct field *field = machine->fields[i];
        double seconds =
            to_seconds(field->column->kind == KIND_GAUGE ? sample->interval_ns
                                                         : reading_of(step, field->slot).new_ns);
        struct mean all = over_rows(sample, field);
        double value = i == MEASURE_CARD_MEMORY && all.weight > 0 ? all.sum : mean_of(all);
        period_series_add(&machine->series[i], value, seconds, step->period->clock,
                          sample->wall_ns);
        if (i == MEASURE_CPU)
            add_known(&machine->cpu_seconds,
                      value / 100 * seconds * mean_of(over_rows(sample, machine->cpu_count)));
    }
    const struct table *cards = sample->now[machine->energy.power->slot];
    for (size_t i = 0; i < table_size(cards); i++)
        add_known(&machine->card_joules,
                  card_joules(&machine->energy, sample, cards->rows.items[i]));
}

static void set_number(struct row *row, int column, double number)
{
    double scale = machine_spec.columns[column].scale;
    if (!isnan(number))
        row_set(row, column, to_cell(scale != 0 ? number / scale : number));
}

struct table *machine_totals_table(const struct machine_totals *machine,
                                   const struct snapshot *latest)
{
    struct table *table = table_new(&machine_spec, latest->time_ns, -1);
    struct row *row = table_add(table, (struct key){0});
    char time[TIME_TEXT_SIZE];
    for (int i = 0; i < MACHINE_MEASURES; i++) {
        const struct period_series *series = &machine->series[i];
        if (isnan(series->peak)) {
            table_copy_reason(table, MACHINE_COLUMN(i, MACHINE_MEAN),
                              MACHINE_COLUMN(i, MACHINE_PEAK_TIME),
                              field_missing_reason(latest, machine->fields[i]));
            continue;
        }
        set_number(row, MACHINE_COLUMN(i, MACHINE_MEAN), mean_of(series->over_time));
        set_number(row, MACHINE_COLUMN(i, MACHINE_PEAK), series->peak);
        row_set(row, MACHINE_COLUMN(i, MACHINE_PEAK_NS), series->peak_ns);
        row_set_string(row, MACHINE_COLUMN(i, MACHINE_PEAK_TIME),
                       format_utc(time, series->peak_ns));
        if (i >= MEASURE_READ && i <= MEASURE_TRANSMIT)
            set_number(row, MACHINE_READ_BYTES + i - MEASURE_READ, period_series_total(series));
    }
    set_number(row, MACHINE_CPU_TIME, machine->cpu_seconds);
    set_number(row, MACHINE_CARD_ENERGY, machine->card_joules);
    return table;
}
