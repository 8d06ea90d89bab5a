/* The parts of a screen's event loop. interactive_hosts.c uses them for one screen after another.
 */
#pragma once

#include "app/run.h"

/* What lasts as long as the terminal is open. */
struct screen_session {
    struct app *app; /* of the whole run; its settings and theme are those of every screen */
    struct saver *saver;
    struct timed_calls *timed_calls; /* for reading themes */
};

/* The screen of one run plan. */
struct screen_run {
    struct run_plan *plan;
    struct sample_source *source;
    struct screen_session *session;
    struct ui_setup setup;
    struct ui *ui;      /* NULL while it is not shown */
    int64_t sampled_ns; /* the monotonic time of the latest snapshot */
    bool is_over;
    bool is_left; /* a key has asked for another screen, which is to get the keys after it */
};

/* Opens the terminal. Returns an exit status. */
int session_open(struct screen_session *session);
void session_close(struct screen_session *session);

/* Fills `*run`, which must not move. False if the options name a column that does not exist. */
bool screen_prepare(struct screen_run *run, struct run_plan *plan, struct screen_session *session,
                    struct buffer *problem);
/* Creates the ui. Without a `setup.timeline`, it uses the source's or the rewind buffer. */
void screen_show(struct screen_run *run);
void screen_show_warnings(struct screen_run *run);
/* Frees the ui, if there is one. */
void screen_hide(struct screen_run *run);
void screen_free(struct screen_run *run);

/* Sends the sinks' messages to a screen, or with NULL back to the standard error. */
void connect_sinks(struct run_plan *plan, struct ui *ui);

/* Gives a snapshot to the sinks, and to the ui if there is one. */
void screen_take(struct screen_run *run, struct snapshot *snapshot);
/* Draws, and asks the source for what was drawn. */
void screen_draw(struct screen_run *run);
/* The time from a drawing to the next, if nothing happens meanwhile. */
int screen_idle_ms(struct screen_run *run);

/* Makes `fds` a list of the keyboard, the signals and the settings' saver. More may follow. */
void screen_begin_fds(struct screen_run *run, pollfd_vector *fds);
/* Polls, and lets the ui and the source work meanwhile. Returns whether that needs a drawing. */
bool screen_wait(struct screen_run *run, pollfd_vector *fds, int timeout_ms);
bool screen_has_input(const pollfd_vector *fds);
/* These return false when the user quits, a signal ends hwtop, or the terminal has closed. */
bool screen_handle_input(struct screen_run *run, const pollfd_vector *fds);
bool screen_handle_keys(struct screen_run *run);
