/* The screen, as the rest of hwtop sees it. It reads nothing but snapshots. */
#pragma once

#include "config/settings.h"
#include "model/process_change.h"
#include "model/request.h"
#include "model/timeline.h"
#include "query/filter.h"
#include "query/sort.h"
#include "ui/term/keymap.h"

/* What the screen can ask the application to do. */
struct ui_host {
    void *context;
    /* The same as `change` in struct source_ops, and NULL where that is. */
    int (*change)(void *context, struct key process, const struct process_change *change,
                  struct scheduling *now);
    void (*save)(void *context, const char *section, const char *key, const char *value);
    void (*theme_names)(void *context, string_vector *names);
    bool (*load_theme)(void *context, struct theme *theme, const char *name,
                       string_vector *warnings, struct buffer *problem);
    void (*toggle_recording)(void *context);
    void (*save_rewind)(void *context);
    /* The same as `environment` in struct source_ops. */
    bool (*environment)(void *context, struct key process, struct buffer *environment,
                        struct buffer *remark);
    /* In a run across hosts. Each asks for another screen, which replaces this one. */
    void (*open_host)(void *context, size_t index); /* with `lists_hosts` */
    void (*leave)(void *context);                   /* on the screen of one host; otherwise NULL */
};

/* Must outlive the ui. */
struct ui_setup {
    const struct schema *schema;
    struct settings *settings;
    struct theme theme;
    const struct keymap *keymap; /* NULL for the default keys */
    struct ui_host host;
    struct timeline *timeline; /* the recording, or a live run's rewind buffer */
    const char *recording;     /* the recording's name; NULL in a live run */
    const char *remote;        /* how live samples arrive, such as "ssh"; NULL for this machine's */
    bool takes_no_requests;    /* the live samples hold only what their sender chose */

    const char *why_read_only; /* if set, no key may change or trace a process */
    int own_pid;               /* hwtop's pid in the samples; 0 if they are of another machine */
    bool is_root;
    bool lists_hosts; /* the samples are those of src/source/host_tables.h */

    const char *first_table; /* start on the first tab for this table; may be NULL */

    /* From the command line, for the process list: */
    const struct filter *filter;
    field_vector columns;
    struct sort_order order;
    size_t top;
    const char *words;    /* the filter to start with; may be NULL */
    int64_t highlight_ns; /* how long new and ended processes are marked; 0 for not at all */
};

struct ui;

struct ui *ui_new(const struct ui_setup *setup);
void ui_free(struct ui *ui);

/* Shows a live sample. The caller must have added it to the timeline. */
void ui_show(struct ui *ui, struct snapshot *snapshot);
/* For samples from another machine: see struct sample_source. */
void ui_set_monotonic_offset(struct ui *ui, int64_t offset_ns);
/* The first ui_show of a host that has been listed: it also reads the timeline's earlier samples.
 */
void ui_catch_up(struct ui *ui, struct snapshot *latest);
/* In a replay: goes to the sample that covers a wall time, and tells the time of the one shown. */
void ui_go_to_time(struct ui *ui, int64_t wall_ns);
int64_t ui_shown_time(const struct ui *ui);
/* Says why no live samples come, on a line below the tabs. "" removes the line. */
void ui_set_outage(struct ui *ui, const char *text);
/* False when the user quits. */
bool ui_input(struct ui *ui, struct input input);
void ui_draw(struct ui *ui);
/* Reads a little more of the timeline for what the last drawing lacked. False if nothing did. */
bool ui_work(struct ui *ui);
/* While a recording plays or a dialog waits, the time until the next drawing; otherwise -1. */
int ui_wait_ms(struct ui *ui);
/* The tables and processes that the last drawing showed, for the sampler to collect. */
const struct request *ui_request(const struct ui *ui);

void ui_set_recording(struct ui *ui, bool recording, uint64_t size);

/* A message above the footer. ui_say shows it for a few seconds, the others until the next key. */
void ui_say(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);
void ui_notice(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);
void ui_warn(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);

/* For a message that names a key. */
struct key_name ui_key_name(const struct ui *ui, enum action action);
