/* --counters and --list-counters */
#include <fnmatch.h>
#include <unistd.h>

#include "app/app.h"
#include "backends/pmu/counter_group.h"
#include "backends/pmu/events/names.h"
#include "util/json_writer.h"
#include "util/unicode.h"

int resolve_counters(struct app *app)
{
    struct devices devices;
    struct buffer problem = {0};
    devices_open(&devices, app->source->root);
    vector_each(list, &app->options->counters)
        if (!problem.length)
            resolve_list(&devices, *list, &app->events, &problem);
    int status =
        problem.length
            ? print_diagnostic(EXIT_USAGE, "--counters: %s (see --list-counters)", problem.bytes)
            : 0;
    buffer_free(&problem);
    devices_close(&devices);
    return status;
}

struct event_list {
    const struct app *app;
    const char *pattern;
    struct devices devices;
    struct buffer out;
    size_t listed, left_out; /* `left_out`: the machine cannot count them */
};

static void add_entry(struct event_list *list, const char *name, const char *source,
                      const char *help)
{
    struct buffer *out = &list->out;
    list->listed++;
    if (list->app->options->print.format != FORMAT_JSON) {
        char *line = xformat("%-40s %-10s %s", name, source, help);
        add_displayable(out, line, !locale_is_utf8());
        buffer_add_char(out, '\n');
        free(line);
        return;
    }
    struct json_writer json = {out};
    json_begin_object(&json, NULL);
    json_string(&json, "name", name);
    json_string(&json, "source", source);
    json_string(&json, "description", help);
    json_end_object(&json);
    json_end_line(&json);
}

/* The kernel does not list a CPU's generic events, so try to open this one. */
static bool kernel_lacks(const struct event_list *list, const char *name)
{
    event_group group = {0};
    struct buffer problem = {0};
    struct counter_group counters = {0};
    if (resolve_event(&list->devices, name, vector_push(&group, (struct pmu_event){0}), &problem))
        counter_group_open_process(&counters, &group, list->app->source->root->proc, getpid(),
                                   false);
    bool lacks =
        counters.error == -ENOENT || counters.error == -EINVAL || counters.error == -EOPNOTSUPP;
    counter_group_close(&counters);
    group_free(&group);
    buffer_free(&problem);
    return lacks;
}

static void add_if_matching(void *context, const char *name, const char *source, const char *help)
{
    struct event_list *list = context;
    const char *pattern = list->pattern;
    if (!strcasestr(name, pattern) && !strcasestr(help, pattern) && !equals(source, pattern) &&
        fnmatch(pattern, name, FNM_CASEFOLD) != 0)
        return;
    bool in_any_machine = equals(source, "software") || equals(source, "sysfs");
    if (!in_any_machine &&
        (!list->devices.core_types ||
         (equals(source, "hardware") && list->app->source->root->live && kernel_lacks(list, name))))
        list->left_out++;
    else
        add_entry(list, name, source, help);
}

/* If the pattern is itself an event, adds the encodings with which it would be opened. */
static void add_encodings(struct event_list *list)
{
    struct pmu_event event;
    struct buffer text = {0};
    if (resolve_event(&list->devices, list->pattern, &event, &text)) {
        vector_each(encoding, &event.encodings) {
            buffer_clear(&text);
            buffer_printf(&text, "type=%u,config=0x%llx", encoding->type,
                          (unsigned long long)encoding->config[0]);
            for (int i = 1; i < 3; i++)
                if (encoding->config[i])
                    buffer_printf(&text, ",config%d=0x%llx", i,
                                  (unsigned long long)encoding->config[i]);
            if (*encoding->pmu)
                buffer_printf(&text, " on %s", encoding->pmu);
            add_entry(list, event.name, "encoding", text.bytes);
        }
    }
    pmu_event_free(&event);
    buffer_free(&text);
}

int list_counters(const struct app *app)
{
    const char *pattern = app->options->list_pattern;
    struct event_list list = {app, pattern ? pattern : ""};
    devices_open(&list.devices, app->source->root);
    names_visit(&list.devices, add_if_matching, &list);
    if (pattern)
        add_encodings(&list);
    fd_write_all(STDOUT_FILENO, list.out.bytes, list.out.length);
    if (list.left_out && !list.devices.core_types)
        print_diagnostic(0, "hardware events are left out: this machine has no PMU");
    int status = list.listed ? 0 : print_diagnostic(EXIT_FAILURE, "no event matches '%s'", pattern);
    buffer_free(&list.out);
    devices_close(&list.devices);
    return status;
}
