#include "query/profile_functions.h"

#include "query/aggregate.h"
#include "query/flame.h"

/* Equal rows are merged after this many have been added, so that memory stays bounded. */
#define MERGE_AFTER_ROWS 16384

struct function_table {
    struct table *table;
    int function, in_kernel, self, total; /* columns */
};

static void add_function(const struct function_table *out, char *name, uint64_t id, uint64_t self,
                         uint64_t total)
{
    struct row *row = table_add(out->table, (struct key){0, id});
    bool in_kernel = ends_with(name, KERNEL_MARK);
    if (in_kernel)
        name[strlen(name) - strlen(KERNEL_MARK)] = '\0';
    row_set_string(row, out->function, name);
    row_set(row, out->in_kernel, in_kernel);
    row_set_counter(row, out->self, self);
    row_set_counter(row, out->total, total);
}

/* All lines of a Python function are one function: "f (a.py:12)" becomes "f (a.py)". */
static void remove_line_number(char *frame)
{
    char *colon = strrchr(frame, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (digits && equals(colon + 1 + digits, ")") && strstr(frame, " ("))
        memcpy(colon, ")", sizeof ")");
}

/* A function that appears twice in one stack is counted once. */
static void add_stack(const struct function_table *out, const char *frames, uint64_t samples)
{
    VECTOR(uint64_t) seen = {0};
    char *copy = xstrdup(frames), *rest = copy;
    for (char *name; (name = strsep(&rest, ";"));) {
        remove_line_number(name);
        uint64_t id = hash_string(name);
        bool is_new = true;
        vector_each(other, &seen)
            is_new &= *other != id;
        vector_push(&seen, id);
        if (is_new || !rest)
            add_function(out, name, id, rest ? 0 : samples, is_new ? samples : 0);
    }
    vector_free(&seen);
    free(copy);
}

void profile_functions_add(struct table *functions, const struct table *stacks)
{
    const struct table_spec *spec = functions->spec;
    const struct function_table out = {
        functions, spec_column(spec, "function"), spec_column(spec, "in_kernel"),
        spec_column(spec, "self_samples"), spec_column(spec, "total_samples")};
    int frames = spec_column(stacks->spec, "stack"), samples = spec_column(stacks->spec, "samples");
    if (out.function < 0 || out.in_kernel < 0 || out.self < 0 || out.total < 0 || frames < 0 ||
        samples < 0)
        return;
    size_t merge_at = MERGE_AFTER_ROWS;
    vector_each(row, &stacks->rows) {
        add_stack(&out, row_string(*row, frames), row_counter(*row, samples));
        if (functions->rows.count > merge_at) {
            table_total(functions);
            merge_at = 2 * functions->rows.count + MERGE_AFTER_ROWS;
        }
    }
}
