/*
 * The keys. One table drives what they do, the footer and the help, and a test holds the manual to
 * it.
 */
#pragma once

#include "ui/state.h"

struct binding {
    const char *label; /* up to the first comma in the footer */
    int keys[12];
    void (*act)(struct ui *ui, int key);
    const char *help;
    const char *hint;               /* in the footer, if there is room; may be NULL */
    bool (*applies)(struct ui *ui); /* whether to hint it here; NULL for always */
    bool always_hinted;
    bool when_away; /* it holds only in the past, and there overrides the key's other meaning */
    bool of_time;   /* in the past, its hint comes first */
    const char *heading; /* starts a new part of the help */
};

/* Ends with a NULL label. */
extern const struct binding bindings[];

/* navigation.c */
void act_tab(struct ui *ui, int key);
void act_move(struct ui *ui, int key);
void act_sideways(struct ui *ui, int key);
void act_next_panel(struct ui *ui, int key);
void act_open(struct ui *ui, int key);
void act_back(struct ui *ui, int key);
bool can_open(struct ui *ui);
bool can_go_back(struct ui *ui);

/* choosing.c */
void act_search(struct ui *ui, int key);
void act_filter(struct ui *ui, int key);
void act_user(struct ui *ui, int key);
void act_step_sort(struct ui *ui, int key);
void act_sort_menu(struct ui *ui, int key);
void act_quick_sort(struct ui *ui, int key);
void act_arrange(struct ui *ui, int key);
void act_fold(struct ui *ui, int key);

/* narrowing.c */
void act_container_menu(struct ui *ui, int key);
void act_go_to_container(struct ui *ui, int key);
bool has_container(struct ui *ui);

/* evidence.c */
void act_finding(struct ui *ui, int key);
bool has_finding(struct ui *ui);

/* control.c */
void act_signal(struct ui *ui, int key);
void act_renice(struct ui *ui, int key);
bool has_process(struct ui *ui);
bool can_signal(struct ui *ui);
/* The process of the selected row, or of the page; `now` is NULL if there is none. */
struct row_pair selected_process(struct ui *ui);
/* In the sample that is shown; `now` is NULL if the process has ended. */
struct row_pair find_process(struct ui *ui, struct key key);
/* Adds the process's user, container and command to the open confirmation. */
void confirmation_add_process(struct ui *ui, struct row_pair process);

/* tracing.c */
void act_trace(struct ui *ui, int key);
void act_totals(struct ui *ui, int key);
bool can_trace(struct ui *ui);
bool has_totals(struct ui *ui);

/* travel.c */
void act_step(struct ui *ui, int key);
void act_minute(struct ui *ui, int key);
void act_ends(struct ui *ui, int key);
void act_play(struct ui *ui, int key);
void act_speed(struct ui *ui, int key);
void act_live(struct ui *ui, int key);
void act_go_to_time(struct ui *ui, int key);
void act_event(struct ui *ui, int key);
void act_keep(struct ui *ui, int key);
/* Whether a recording or the rewind buffer is being shown. */
bool shows_history(struct ui *ui);
bool is_live_run(struct ui *ui);

/* setup.c */
void act_setup(struct ui *ui, int key);
void act_interval(struct ui *ui, int key);

/* help.c */
void act_help(struct ui *ui, int key);
