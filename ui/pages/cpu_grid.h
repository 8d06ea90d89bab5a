/* Every CPU at once, by NUMA node. */
#pragma once

#include "ui/state/ui_state.h"

struct cpu_load {
    int node, id;
    struct value busy;
    double user;
    size_t line; /* in the view */
};

typedef VECTOR(struct cpu_load) load_vector;

/* Reads a view of the `cpus` table, in the order of nodes and then of numbers. */
void read_cpu_loads(const struct view *cpus, load_vector *loads);
/* The end of the node that starts at `first`. */
size_t node_end(const load_vector *loads, size_t first);
/* The mean of that node, as if it were one CPU with the node's number. */
struct cpu_load node_load(const load_vector *loads, size_t first);
/* The prefix and the CPU's number in `id_width`, its bar and its figure. */
void draw_cpu_bar(struct canvas *canvas, struct rect rect, const struct cpu_load *load,
                  const char *prefix, int id_width);

/* From the most to the least detailed. */
enum cpu_grid_form {
    GRID_BARS,    /* each CPU has its number, a bar and a figure */
    GRID_TILES,   /* each has its number and a figure, and is filled in if it is busy */
    GRID_FIGURES, /* each has a figure, and each line starts with the numbers of its CPUs */
    GRID_CELLS,   /* the same, with one cell in place of a figure */
};

struct cpu_grid {
    enum cpu_grid_form form;
    int per_line, pitch;
    int node_width, range_width, id_width;
    int lines;     /* with the nodes' headings, if it has any */
    int gap_lines; /* between the nodes, if there is room */
    bool has_headings;
};

struct cpu_grid plan_cpu_grid(const load_vector *loads, enum cpu_grid_form form, int width);
/* Spare lines go between the nodes. A click on a CPU selects it in `list`. */
void draw_cpu_grid(struct ui *ui, const struct cpu_grid *grid, const load_vector *loads,
                   struct list *list, struct rect rect);
/* Selects the CPU that is this many places after the selected one in the grid. */
void move_in_cpu_grid(struct list *list, int places);
