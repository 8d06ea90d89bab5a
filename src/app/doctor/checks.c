/* What the checks of all back ends share. Most diagnoses come from an ordinary sample's reasons. */
#include "app/doctor/doctor.h"

void diagnose(struct checks *checks, const char *source, enum health health, const char *fix,
              const char *format, ...)
{
    char cause[1024];
    FORMAT_ARGUMENTS(cause, format);
    bool shows_fix = (health == PARTLY || health == FAILS) && fix && *fix;
    vector_push(&checks->all, (struct diagnosis){xstrdup(source), health, xstrdup(cause),
                                                 shows_fix ? xstrdup(fix) : NULL});
}

void diagnose_reason(struct checks *checks, const char *source, enum health health,
                     const struct missing_reason *reason)
{
    diagnose(checks, source, health, text_or(reason->fix, NULL), "%s", reason->sentence->bytes);
}

struct value value_of(const struct checks *checks, const char *table, const struct row *row,
                      const char *column)
{
    const struct field *field = schema_field(checks->snapshot->schema, table, column);
    return field_value(checks->snapshot, field,
                       row_pair_find(checks->snapshot, field->relation->slot, row->key));
}

const char *text_of(const struct checks *checks, const char *table, const struct row *row,
                    const char *column)
{
    return text_or(value_of(checks, table, row, column).text, "");
}

const struct missing_reason *reason_for(const struct checks *checks, const char *table,
                                        const char *column)
{
    return field_missing_reason(checks->snapshot,
                                schema_field(checks->snapshot->schema, table, column));
}

void check_column(struct checks *checks, const char *source, const char *table, const char *column,
                  const char *gives)
{
    const struct table *rows = snapshot_table(checks->snapshot, table);
    const struct missing_reason *reason = reason_for(checks, table, column);
    size_t known = 0;
    for (size_t i = 0; i < table_size(rows); i++)
        known += value_of(checks, table, rows->rows.items[i], column).known;
    if (reason && reason->code == REASON_HIDDEN && known)
        diagnose(checks, source, PARTLY, text_or(reason->fix, NULL),
                 "only for the processes that hidepid does not hide");
    else if (!reason || (known && known == table_size(rows)))
        diagnose(checks, source, WORKS, NULL, "%s", gives);
    else if (known)
        diagnose(checks, source, PARTLY, text_or(reason->fix, NULL), "for %zu of %zu: %s", known,
                 table_size(rows), reason->sentence->bytes);
    else
        diagnose_reason(checks, source, FAILS, reason);
}

void run_checks(struct checks *checks)
{
    check_processes(checks);
    check_cgroups(checks);
    check_pmu(checks);
    check_accelerators(checks);
    check_machine_health(checks);
    check_tracing(checks);
    check_kernel(checks);
}
