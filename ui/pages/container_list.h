/* Lists of containers and cgroups: their columns, their bars against limits, and their totals. */
#pragma once

#include "ui/state/ui_state.h"

enum container_columns {
    ALL_OF_CONTAINERS = 1 << 0,
    ALL_OF_CGROUPS = 1 << 1,
    FEW_OF_CONTAINERS = 1 << 2, /* for the overview: only what is collected anyway */
    FEWEST_OF_CONTAINERS = 1 << 3,
};

/* Sets the columns of a list of the `cgroups` table. */
void use_container_columns(struct list *list, enum container_columns which);
/* Makes the STATE column important only while a container keeps restarting. */
void rank_container_state(struct list *list);
/* Writes "CPUs 96.0 of 224  memory 412G" at the right end of a border. */
void note_container_totals(struct pen *border, const struct list *list);
/* Writes the busiest containers on one line. */
void pen_busiest_containers(struct pen *pen, const struct list *list);

/* Writes "16.1 of 24 CPUs" from two percentages, or "16.1 CPUs" if there is no limit. */
void pen_cpus(struct pen *pen, struct shown_row row, const char *used, const char *limit);
