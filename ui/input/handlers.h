/*
 * The handlers of the actions; dispatch.c says which handler each action has. The predicates say
 * whether an action is useful now, so that the footer shows its hint.
 */
#pragma once

#include "ui/state/ui_state.h"

typedef void action_handler(struct ui *ui, struct command command);
typedef bool ui_predicate(struct ui *ui);

/* dispatch.c: NULL for an action that works only in a dialog. */
action_handler *handler_of(enum action action);
/* Runs an action on the page, as its key would. */
void run_action(struct ui *ui, struct command command);

/* navigation.c */
action_handler act_go_to_tab, act_step_tab, act_tab_menu, act_move, act_sideways, act_next_panel,
    act_open, act_back, act_open_finding, act_follow, act_open_files;
ui_predicate can_open, can_go_back, back_goes_live, has_panels, has_finding;
/* How many steps `back` can take, apart from leaving the past. */
size_t navigation_depth(struct ui *ui);

/* list_actions.c */
action_handler act_search, act_search_pid, act_filter, act_user, act_step_sort, act_sort_menu,
    act_quick_sort, act_reverse_sort, act_view, act_fold, act_fold_all, act_kernel_threads;
ui_predicate has_views, is_tree;

/* container_actions.c */
action_handler act_container_menu, act_go_to_container;
ui_predicate has_container;

/* tag_actions.c */
action_handler act_tag, act_tag_subtree, act_tag_all, act_tag_menu, act_untag_all;
ui_predicate can_tag, has_tags;

/* signal_actions.c */
action_handler act_signal, act_terminate;

/* scheduling_actions.c */
action_handler act_step_nice, act_renice, act_affinity, act_io_priority;
/* Such as "best-effort 4". */
char *io_priority_name(char out[NUMBER_SIZE], int priority);

/* targets.c */
ui_predicate can_signal, can_end_many;
/* Adds the process of the page or of the selected row, or the many that the row stands for. */
void find_selected(struct ui *ui, key_vector *found);
/* Names a selected row that stands for many processes: "GPU 3", or a container or program. */
char *selected_set_name(char out[PAGE_LABEL_SIZE], struct ui *ui);
/* Adds the process's user, container and command to the open confirmation. */
void confirmation_add_process(struct ui *ui, struct row_pair process);

/* stack_actions.c */
action_handler act_stacks, act_job;
ui_predicate has_stacks, has_job;

/* environment_actions.c */
action_handler act_environment;
ui_predicate can_show_environment;

/* trace_actions.c */
action_handler act_trace, act_toggle_totals, act_reset_totals;
ui_predicate can_trace, has_totals;

/* period_actions.c */
action_handler act_incident, act_mark, act_zoom, act_timeline_load;
ui_predicate is_on_summary, is_past_off_summary;

/* playback_actions.c */
action_handler act_pause, act_step, act_minute, act_first_sample, act_last_sample, act_play,
    act_speed, act_live, act_go_to_time, act_record, act_write_rewind;
ui_predicate is_live, is_rewound;
void click_timeline(struct ui *ui, size_t column);
