#include "stage.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>

#include "backends/backend.h"
#include "backends/cgroup/columns.h"

/* For a ratio whose divisor has not been set. */
#define USUAL_DIVISOR_RATE 1000

void stage_open(struct stage *stage)
{
    *stage = (struct stage){backends_schema()};
    stage->now = snapshot_new(stage->schema);
    stage->now->wall_ns = 1800000000 * SECOND;
    stage->now->time_ns = 1000 * SECOND;
}

void stage_close(struct stage *stage)
{
    snapshot_unref(stage->now);
    vector_free(&stage->facts);
    schema_free(stage->schema);
}

static struct fact *fact_of(struct actor actor, const struct field *field)
{
    assert(field && column_has_cell(field->column));
    vector_each(fact, &actor.stage->facts)
        if (fact->field == field && fact->id == actor.id)
            return fact;
    return vector_push(&actor.stage->facts, (struct fact){field, actor.id, USUAL_DIVISOR_RATE});
}

struct actor stage_set(struct actor actor, ...)
{
    const struct relation *relation = schema_relation(actor.stage->schema, actor.table);
    va_list arguments;
    va_start(arguments, actor);
    for (const char *name; (name = va_arg(arguments, const char *));) {
        const struct field *field = relation_field(relation, name);
        fact_of(actor, field)->number = va_arg(arguments, double);
        vector_each(other, &relation->fields)
            if (field->column->kind == KIND_RATIO && other->slot == field->slot &&
                other->index == field->column->per)
                fact_of(actor, other);
    }
    va_end(arguments);
    return actor;
}

struct actor stage_name(struct actor actor, const char *column, const char *text)
{
    fact_of(actor, schema_field(actor.stage->schema, actor.table, column))->text = text;
    return actor;
}

void stage_remove(struct actor actor)
{
    for (size_t i = actor.stage->facts.count; i--;) {
        const struct fact *fact = &actor.stage->facts.items[i];
        if (fact->id == actor.id && equals(fact->field->relation->spec->name, actor.table))
            vector_remove(&actor.stage->facts, i);
    }
}

static double raw(const struct fact *fact)
{
    return fact->number / (fact->field->column->scale != 0 ? fact->field->column->scale : 1);
}

static void apply(const struct stage *stage, const struct fact *fact, struct row *row)
{
    const struct column *column = fact->field->column;
    double rate = raw(fact);
    vector_each(other, &stage->facts)
        if (column->kind == KIND_RATIO && other->id == fact->id &&
            other->field->slot == fact->field->slot && other->field->index == column->per)
            rate *= raw(other);
    if (column->kind == KIND_TEXT)
        row_set_string(row, fact->field->index, fact->text);
    else if (column->kind == KIND_GAUGE || column->kind == KIND_AGE)
        row_set(row, fact->field->index, llround(rate));
    else
        row_add(row, fact->field->index,
                (uint64_t)llround(rate * to_seconds(stage->now->interval_ns)));
}

static void link_to_parent(struct row *cgroup)
{
    const char *path = row_string(cgroup, CGROUP_PATH);
    if (*path == '/')
        row_set_counter(cgroup, CGROUP_PARENT,
                        hash_bytes(path, (size_t)(strrchr(path, '/') - path)));
}

static void read_table(struct stage *stage, int slot)
{
    struct sample_context ctx = {.snapshot = stage->now};
    const struct table_spec *spec = stage->schema->specs.items[slot];
    struct table *table = table_new(spec, stage->now->time_ns, stage->now->time_ns);
    snapshot_put(stage->now, slot, table);
    vector_each(first, &stage->facts) {
        bool is_first = first->field->slot == slot;
        for (const struct fact *other = stage->facts.items; is_first && other < first; other++)
            is_first = other->field->slot != slot || other->id != first->id;
        if (!is_first)
            continue;
        const struct row *earlier = table_find_id(stage->now->before[slot], first->id);
        struct row *row = earlier ? row_copy(earlier) : row_new(spec, (struct key){first->id});
        vector_each(fact, &stage->facts)
            if (fact->field->slot == slot && fact->id == first->id)
                apply(stage, fact, row);
        if (equals(spec->name, "cgroups"))
            link_to_parent(row);
        sample_take_row(&ctx, table, row);
    }
    table_seal(table);
}

void stage_step(struct stage *stage, int64_t interval_ns)
{
    struct snapshot *earlier = stage->now;
    struct slot_set slots = {0};
    stage->now = snapshot_copy(earlier);
    stage->now->sequence++;
    stage->now->wall_ns += interval_ns;
    stage->now->time_ns += interval_ns;
    stage->now->interval_ns = interval_ns;
    vector_each(fact, &stage->facts)
        slots_add(&slots, fact->field->slot);
    for (int slot = 0; slot < (int)stage->schema->specs.count; slot++)
        if (slots_have(&slots, slot) ||
            (earlier->before[slot] && !spec_is_momentary(earlier->before[slot]->spec)))
            read_table(stage, slot);
    snapshot_unref(earlier);
}
