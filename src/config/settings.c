#include "config/settings.h"

const struct switch_spec switch_specs[SWITCH_COUNT] = {
    [SWITCH_TREE] = {"tree", "Start with the tree", false},
    [SWITCH_KERNEL_THREADS] = {"kernel_threads", "Show idle kernel threads", false},
    [SWITCH_MOUSE] = {"mouse", "Use the mouse", true},
    [SWITCH_ASCII] = {"ascii", "Draw in ASCII", false},
    [SWITCH_READ_MEMORY] = {"read_process_memory", "Read stacks and environments", true},
    [SWITCH_TASK_ITERATOR] = {"task_iterator", "Read processes with BPF", true},
};

const struct column_choice *settings_column(const struct settings *settings, const char *name)
{
    vector_each(choice, &settings->columns)
        if (equals(choice->name, name))
            return choice;
    return NULL;
}

void settings_choose_column(struct settings *settings, const char *name, bool shown)
{
    const struct column_choice *earlier = settings_column(settings, name);
    if (earlier)
        settings->columns.items[earlier - settings->columns.items].shown = shown;
    else
        vector_push(&settings->columns, (struct column_choice){name, shown});
}

void settings_place_column(struct settings *settings, const char *name, int place)
{
    for (size_t i = settings->column_order.count; i--;)
        if (equals(settings->column_order.items[i].name, name))
            vector_remove(&settings->column_order, i);
    vector_push(&settings->column_order, (struct column_place){name, place});
}

int settings_column_place(const struct settings *settings, const char *name)
{
    vector_each(column, &settings->column_order)
        if (equals(column->name, name))
            return column->place;
    return 0;
}
