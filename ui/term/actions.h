/*
 * Everything that a key or a click can ask for. Only a key map (keymap.h) knows which key asks for
 * which action.
 */
#pragma once

#include "util/base.h"

/* The help lists the actions in this order. */
enum action {
    ACTION_NONE, /* the key is not bound */

    ACTION_GO_TO_TAB, /* argument: the tab's number, from 1 */
    ACTION_NEXT_TAB,
    ACTION_PREVIOUS_TAB,
    ACTION_TAB_MENU,
    ACTION_MOVE_UP,
    ACTION_MOVE_DOWN,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST_ROW,
    ACTION_LAST_ROW,
    ACTION_FOLLOW,
    ACTION_MOVE_LEFT,
    ACTION_MOVE_RIGHT,
    ACTION_OPEN,
    ACTION_BACK,
    ACTION_OPEN_FINDING,
    ACTION_OPEN_CONTAINER,
    ACTION_NEXT_PANEL,
    ACTION_ZOOM_OUT,
    ACTION_ZOOM_IN,

    ACTION_SEARCH,
    ACTION_SEARCH_NEXT,
    ACTION_SEARCH_PREVIOUS,
    ACTION_SEARCH_PID, /* argument: a digit, from 0 to 9 */
    ACTION_FILTER,
    ACTION_CHOOSE_USER,
    ACTION_CHOOSE_CONTAINER,
    ACTION_SORT_PREVIOUS,
    ACTION_SORT_NEXT,
    ACTION_SORT_MENU,
    ACTION_SORT_CPU,
    ACTION_SORT_MEMORY,
    ACTION_SORT_TIME,
    ACTION_SORT_PID,
    ACTION_SORT_REVERSE,

    ACTION_TAG,
    ACTION_TAG_SUBTREE,
    ACTION_TAG_ALL,
    ACTION_TAG_MENU,
    ACTION_UNTAG_ALL,

    ACTION_SIGNAL,
    ACTION_TERMINATE,
    ACTION_NICE_LOWER,
    ACTION_NICE_RAISE,
    ACTION_RENICE,
    ACTION_AFFINITY,
    ACTION_IO_PRIORITY,
    ACTION_OPEN_FILES,
    ACTION_SHOW_ENVIRONMENT,

    ACTION_VIEW_TREE,
    ACTION_COLLAPSE,
    ACTION_EXPAND,
    ACTION_FOLD_ALL,
    ACTION_VIEW_THREADS,
    ACTION_VIEW_PROGRAMS,
    ACTION_VIEW_USERS,
    ACTION_VIEW_NEXT,
    ACTION_KERNEL_THREADS,

    ACTION_TRACE,
    ACTION_STACKS,
    ACTION_JOB,
    ACTION_TOGGLE_TOTALS,
    ACTION_RESET_TOTALS,

    ACTION_PAUSE,
    ACTION_REWIND,
    ACTION_RECORD,
    ACTION_WRITE_REWIND,

    ACTION_PLAY,
    ACTION_GO_LIVE,
    ACTION_STEP_BACK,
    ACTION_STEP_FORWARD,
    ACTION_NEXT_EVENT,
    ACTION_PREVIOUS_EVENT,
    ACTION_GO_TO_TIME,
    ACTION_MINUTE_BACK,
    ACTION_MINUTE_FORWARD,
    ACTION_SLOWER,
    ACTION_FASTER,
    ACTION_FIRST_SAMPLE,
    ACTION_LAST_SAMPLE,
    ACTION_MARK,
    ACTION_TIMELINE_LOAD,

    ACTION_SET_INTERVAL,
    ACTION_SETUP,
    ACTION_REDRAW,
    ACTION_HELP,
    ACTION_QUIT,

    /* The rest work only in a dialog. */
    ACTION_CHOOSE,
    ACTION_TOGGLE,
    ACTION_COLUMN_LEFT,
    ACTION_COLUMN_RIGHT,
    ACTION_SELECT_NUMBER, /* argument: a digit, from 0 to 9 */
    ACTION_CLOSE,
    ACTION_ANSWER_NO,
    ACTION_ACCEPT,
    ACTION_CANCEL,
    ACTION_DELETE_CHARACTER,
    ACTION_CLEAR_LINE,
    ACTION_COUNT
};

#define FIRST_ACTION ACTION_GO_TO_TAB
#define FIRST_DIALOG_ACTION ACTION_CHOOSE

/* What the argument of an action is. In a key map's file, a key's place in the list gives it. */
enum action_numbers {
    NUMBERS_NONE,
    NUMBERS_TABS,  /* from 1 */
    NUMBERS_DIGITS /* from 0 */
};

struct action_spec {
    const char *name;    /* does not change, so that a key map in a file can use it */
    const char *hint;    /* a word or two, shown beside the key */
    const char *help;    /* a line of the help and of the manual */
    const char *heading; /* if set, a new section of the help starts with this action */
    enum action_numbers numbers;
};

extern const struct action_spec action_specs[ACTION_COUNT];

/* What a handler gets in place of a key. */
struct command {
    enum action action;
    int argument;
    /* Its key is one that text can contain, so it may have come from a paste. See dialog.h. */
    bool from_text;
};
