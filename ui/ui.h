/* The screen, as the rest of hwtop sees it. It reads nothing but snapshots. */
#pragma once

#include "config/settings.h"
#include "model/request.h"
#include "model/timeline.h"
#include "query/filter.h"
#include "query/sort.h"
#include "ui/term/keymap.h"

/* What the screen can ask to have done. The first two return 0 or -errno. */
struct ui_host {
    void *context;
    int (*signal)(void *context, struct key process, int signal);
    int (*renice)(void *context, struct key process, int change, int *nice);
    void (*save)(void *context, const char *section, const char *key, const char *value);
    void (*theme_names)(void *context, string_vector *names);
    bool (*load_theme)(void *context, struct theme *theme, const char *name,
                       string_vector *warnings, struct buffer *problem);
    void (*toggle_recording)(void *context);
    void (*save_rewind)(void *context);
};

/* Must outlive the ui. */
struct ui_setup {
    const struct schema *schema;
    struct settings *settings;
    struct theme theme;
    const struct keymap *keymap; /* NULL for the default keys */
    struct ui_host host;
    struct timeline *timeline; /* the recording, or a live run's rewind buffer */
    const char *recording;     /* its name; NULL in a live run */

    const char *first_table; /* whose tab to start on; may be NULL */

    /* From the command line, for the process list: */
    const struct filter *filter;
    field_vector columns;
    struct sort_order order;
    size_t top;
};

struct ui;

struct ui *ui_new(const struct ui_setup *setup);
void ui_free(struct ui *ui);

/* A live sample, which the timeline already has. */
void ui_show(struct ui *ui, struct snapshot *snapshot);
/* False when the user quits. */
bool ui_input(struct ui *ui, struct input input);
void ui_draw(struct ui *ui);
/* How soon it has to be drawn again, to play a recording; -1 if there is no hurry. */
int ui_wait_ms(struct ui *ui);
/* What the last drawing needed. */
const struct request *ui_request(const struct ui *ui);

void ui_set_recording(struct ui *ui, bool recording, uint64_t size);

/* Shown above the footer: for a moment, or until the next key. */
void ui_say(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);
void ui_notice(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);
void ui_warn(struct ui *ui, const char *format, ...) PRINTF_LIKE(2);

/* For a message that names a key. */
struct key_name ui_key_name(const struct ui *ui, enum action action);
