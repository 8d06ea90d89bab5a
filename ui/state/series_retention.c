/* Graph history is kept for a limited number of rows of each table. */
#include "ui/state/ui_state.h"

#define MOST_ROWS_WITH_HISTORY 64
#define COUNTER_GRAPHS                                                          \
    "ipc", "cache_miss_percent", "branch_miss_percent", "real_frequency_hertz", \
        "instructions_per_second"

static void retain_columns(struct ui *ui, const struct relation *relation, struct key key,
                           const char *const *names)
{
    for (; *names; names++)
        series_get(&ui->series, relation_field(relation, *names), key);
}

static void retain_container_series(struct ui *ui)
{
    static const char *const columns[] = {"cpu_percent",
                                          "memory_bytes",
                                          "read_bytes_per_second",
                                          "write_bytes_per_second",
                                          "receive_bytes_per_second",
                                          "transmit_bytes_per_second",
                                          NULL};
    const struct field *name = schema_field(ui->schema, "cgroups", "container");
    const struct table *cgroups = name ? ui->latest->now[name->slot] : NULL;
    if (!cgroups)
        return;
    double count = value_or(system_value(ui->latest, "containers"), 1e9);
    const struct field *cpu = relation_field(name->relation, "cpu_percent");
    size_t kept = 0;
    vector_each(row, &cgroups->rows)
        if (row_has(*row, name->index) &&
            (count <= MOST_ROWS_WITH_HISTORY ||
             field_value(ui->latest, cpu, row_pair_find(ui->latest, name->slot, (*row)->key))
                     .number > 0) &&
            kept++ < MOST_ROWS_WITH_HISTORY)
            retain_columns(ui, name->relation, (*row)->key, columns);
}

void retain_series(struct ui *ui)
{
    static const struct {
        const char *table;
        size_t most_rows;
        const char *columns[12];
    } kept[] = {
        {"system",
         1,
         {"cpu_percent", "memory_used_bytes", "cpu_pressure_percent", "io_pressure_percent",
          "disk_read_bytes_per_second", "disk_write_bytes_per_second",
          "network_receive_bytes_per_second", "network_transmit_bytes_per_second",
          "memory_pressure_percent", "swap_in_bytes_per_second", "swap_out_bytes_per_second"}},
        {"sockets",
         MOST_ROWS_WITH_HISTORY,
         {COUNTER_GRAPHS, "memory_bytes_per_second", "package_power_watts"}},
        {"cpu_counters", 256, {COUNTER_GRAPHS}},
        {"cpus", 256, {"busy_percent"}},
        {"accelerators",
         MOST_ROWS_WITH_HISTORY,
         {"busy_percent", "memory_used_bytes", "power_watts", "temperature_celsius"}},
        {"disks",
         MOST_ROWS_WITH_HISTORY,
         {"read_bytes_per_second", "write_bytes_per_second", "busy_percent"}},
        {"remote_mounts",
         MOST_ROWS_WITH_HISTORY,
         {"read_bytes_per_second", "write_bytes_per_second", "operations_per_second",
          "queued_requests"}},
        {"interfaces",
         MOST_ROWS_WITH_HISTORY,
         {"receive_bytes_per_second", "transmit_bytes_per_second"}},
        {"rdma_ports",
         MOST_ROWS_WITH_HISTORY,
         {"receive_bytes_per_second", "transmit_bytes_per_second"}},
    };
    array_each(entry, kept) {
        const struct relation *relation = schema_relation(ui->schema, entry->table);
        const struct table *table = relation ? ui->latest->now[relation->slot] : NULL;
        for (size_t i = 0; table && i < MIN(table->rows.count, entry->most_rows); i++)
            retain_columns(ui, relation, table->rows.items[i]->key, entry->columns);
    }
    retain_container_series(ui);
    if (system_value(ui->latest, "ipc").known)
        retain_columns(ui, schema_relation(ui->schema, "system"), (struct key){0},
                       (const char *const[]){COUNTER_GRAPHS, NULL});
}

void retain_process_series(struct ui *ui, struct row_pair process)
{
    static const char *const columns[] = {"cpu_percent", "rss_bytes", "read_bytes_per_second",
                                          "write_bytes_per_second", NULL};
    const struct field *cpu = schema_field(ui->schema, "processes", "cpu_percent");
    if (field_value(ui->shown, cpu, process).number >= 1)
        retain_columns(ui, cpu->relation, process.now->key, columns);
}
