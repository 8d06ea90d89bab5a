#include "config/settings_file.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "config/ini_file.h"
#include "config/theme_files.h"
#include "model/request_line.h"
#include "util/file.h"
#include "util/parse.h"
#include "util/suggest.h"
#include "util/units.h"

#define LAST_SAVE_TIMEOUT (3 * SECOND)
#define LAST_PLACE 9999

char *config_directory(void)
{
    const char *config = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (config && config[0] == '/')
        return xformat("%s/hwtop", config);
    return home && *home ? xformat("%s/.config/hwtop", home) : NULL;
}

struct load_context {
    struct settings *settings;
    const struct relation *processes;
};

static const struct field *process_field(const struct load_context *load, const char *name,
                                         struct buffer *problem)
{
    const struct field *field = relation_lookup(load->processes, name);
    if (!field)
        relation_explain_unknown(load->processes, name, problem);
    return field;
}

static bool apply_column(const struct load_context *load, const char *key, const char *value,
                         struct buffer *problem)
{
    const struct field *field = process_field(load, key, problem);
    bool shown;
    if (!field || !parse_switch(value, &shown, problem))
        return false;
    settings_choose_column(load->settings, field->column->name, shown);
    return true;
}

static bool apply_place(const struct load_context *load, const char *key, const char *value,
                        struct buffer *problem)
{
    const struct field *field = process_field(load, key, problem);
    int64_t place;
    if (!field)
        return false;
    if (!parse_integer(value, 1, LAST_PLACE, &place)) {
        buffer_printf(problem, "'%s' is not a place from 1 to %d", value, LAST_PLACE);
        return false;
    }
    settings_place_column(load->settings, field->column->name, (int)place);
    return true;
}

static bool apply_theme(struct settings *settings, const char *name, struct buffer *problem)
{
    struct theme theme;
    bool loaded = theme_load(&theme, name, NULL, problem);
    if (loaded)
        FORMAT(settings->theme, "%s", name);
    return loaded;
}

static bool apply_general(const struct load_context *load, const char *key, const char *value,
                          struct buffer *problem)
{
    struct settings *settings = load->settings;
    if (equals(key, "delay"))
        return parse_interval(value, &settings->interval_ns, problem);
    if (equals(key, "theme"))
        return apply_theme(settings, value, problem);
    if (equals(key, "sort")) {
        const struct field *field = process_field(load, value, problem);
        if (field)
            settings->sort = field->column->name;
        return field != NULL;
    }
    if (equals(key, "reverse"))
        return parse_switch(value, &settings->sort_is_reversed, problem);
    if (equals(key, "readonly"))
        return parse_switch(value, &settings->is_read_only, problem);
    if (equals(key, "keys")) /* see keep_key_lines */
        return true;
    struct suggestion suggestion = {.typed = key};
    for (int i = 0; i < SWITCH_COUNT; i++) {
        if (equals(key, switch_specs[i].key))
            return parse_switch(value, &settings->switches[i], problem);
        suggestion_offer(&suggestion, switch_specs[i].key);
    }
    char hint[96];
    suggestion_offer(&suggestion, "delay");
    suggestion_offer(&suggestion, "theme");
    suggestion_offer(&suggestion, "sort");
    suggestion_offer(&suggestion, "reverse");
    suggestion_offer(&suggestion, "readonly");
    suggestion_offer(&suggestion, "keys");
    buffer_printf(problem, "unknown setting '%s'%s", key,
                  suggestion_hint(&suggestion, hint, sizeof hint));
    return false;
}

static bool apply_hosts(struct settings *settings, const char *key, const char *value,
                        struct buffer *problem)
{
    int64_t ns;
    bool is_command = equals(key, "command") || equals(key, "ssh");
    if (is_command && !*value)
        buffer_printf(problem, "the value of '%s' is empty", key);
    else if (equals(key, "command"))
        FORMAT(settings->hosts.command, "%s", value);
    else if (equals(key, "ssh"))
        FORMAT(settings->hosts.ssh, "%s", value);
    else if (!equals(key, "timeout"))
        buffer_printf(problem, "unknown setting '%s'; [hosts] has command, ssh and timeout", key);
    else if (parse_duration(value, &ns) && ns >= SHORTEST_LINK_TIMEOUT &&
             ns <= LONGEST_LINK_TIMEOUT)
        settings->hosts.timeout_ns = ns;
    else
        buffer_printf(problem, "'%s' is not a time from 1s to 10m", value);
    return !problem->length;
}

static bool apply_setting(void *context, const char *section, const char *key, const char *value,
                          struct buffer *problem)
{
    if (equals(section, "columns"))
        return apply_column(context, key, value, problem);
    if (equals(section, COLUMN_ORDER_SECTION))
        return apply_place(context, key, value, problem);
    if (equals(section, KEYS_SECTION)) /* see keep_key_lines */
        return true;
    if (equals(section, "findings"))
        return thresholds_set(&((struct load_context *)context)->settings->thresholds, key, value,
                              problem);
    if (equals(section, "hosts"))
        return apply_hosts(((struct load_context *)context)->settings, key, value, problem);
    if (equals(section, GENERAL_SECTION) || !*section)
        return apply_general(context, key, value, problem);
    buffer_printf(problem, "'%s' is in the unknown section [%s]", key, section);
    return false;
}

static void keep_key_lines(struct settings *settings, const char *text, const char *path)
{
    ini_line_vector general = {0};
    ini_collect(text, path, KEYS_SECTION, &settings->keys);
    ini_collect(text, path, "", &general);
    ini_collect(text, path, GENERAL_SECTION, &general);
    vector_each(line, &general) {
        if (!equals(line->key, "keys"))
            continue;
        ini_line_free(&settings->keymap);
        settings->keymap = *line;
        *line = (struct ini_line){0};
    }
    ini_lines_free(&general);
}

static void load_file(struct load_context *load, const char *path, string_vector *warnings)
{
    struct buffer text = {0};
    int result = ini_load(path, &text);
    if (result == 0) {
        ini_visit(text.bytes, path, apply_setting, load, warnings);
        keep_key_lines(load->settings, text.bytes, path);
    } else if (result != -ENOENT) {
        struct buffer problem = {0};
        ini_explain_error("cannot read", path, result, &problem);
        vector_push(warnings, problem.bytes);
    }
    buffer_free(&text);
}

/* The first folder in XDG_CONFIG_DIRS has the highest priority, so it is read last. */
static void load_site_files(struct load_context *load, string_vector *warnings)
{
    const char *listed = getenv("XDG_CONFIG_DIRS");
    char *folders = xformat(":%s", listed && *listed ? listed : "/etc/xdg"), path[PATH_MAX];
    for (char *colon; (colon = strrchr(folders, ':')); *colon = '\0')
        if (colon[1] == '/' && access(FORMAT(path, "%s/hwtop/hwtop.ini", colon + 1), F_OK) == 0)
            load_file(load, path, warnings);
    free(folders);
}

void settings_load(struct settings *settings, const char *path, const struct schema *schema,
                   string_vector *warnings)
{
    *settings = (struct settings){
        .interval_ns = SECOND, .theme = "default", .hosts = {"ssh", "hwtop", DEFAULT_LINK_TIMEOUT}};
    for (int i = 0; i < SWITCH_COUNT; i++)
        settings->switches[i] = switch_specs[i].on_by_default;

    struct load_context load = {settings, schema_relation(schema, "processes")};
    load_site_files(&load, warnings);
    if (path)
        load_file(&load, path, warnings);
}

void settings_free(struct settings *settings)
{
    vector_free(&settings->columns);
    vector_free(&settings->column_order);
    ini_line_free(&settings->keymap);
    ini_lines_free(&settings->keys);
}

struct saver {
    char *path;
    int failed_fd;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;  /* guards the members below */
    string_vector changes; /* three strings for each change: section, key and value */
    bool working;
    int error; /* the last -errno that saver_check() has not reported yet */
};

/* Call with the lock held. */
static void record_result(struct saver *saver, int result)
{
    if (result == 0)
        return;
    saver->error = result;
    eventfd_write(saver->failed_fd, 1);
}

/* Reads the file again for each save, so that edits by the user or by another hwtop are kept. */
static int apply_changes(const char *path, const string_vector *changes)
{
    struct buffer text = {0};
    int result = ini_load(path, &text);
    if (result == 0 || result == -ENOENT) {
        for (size_t i = 0; i + 2 < changes->count; i += 3)
            ini_set(&text, changes->items[i], changes->items[i + 1], changes->items[i + 2]);
        result = file_replace(path, text.bytes, text.length);
    }
    buffer_free(&text);
    return result;
}

static void *saver_main(void *argument)
{
    struct saver *saver = argument;
    pthread_mutex_lock(&saver->lock);
    while (saver->changes.count) {
        string_vector changes = saver->changes;
        saver->changes = (string_vector){0};
        pthread_mutex_unlock(&saver->lock);
        int result = apply_changes(saver->path, &changes);
        strings_free(&changes);
        pthread_mutex_lock(&saver->lock);
        record_result(saver, result);
    }
    saver->working = false;
    pthread_mutex_unlock(&saver->lock);
    return NULL;
}

struct saver *saver_new(const char *path)
{
    struct saver *saver = xcalloc(1, sizeof *saver);
    saver->path = path ? xstrdup(path) : NULL;
    saver->failed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&saver->lock, NULL);
    return saver;
}

void saver_set(struct saver *saver, const char *section, const char *key, const char *value)
{
    pthread_mutex_lock(&saver->lock);
    vector_push(&saver->changes, xstrdup(section));
    vector_push(&saver->changes, xstrdup(key));
    vector_push(&saver->changes, xstrdup(value));
    if (!saver->working) {
        if (saver->started)
            pthread_join(saver->thread, NULL);
        int result =
            saver->path ? -pthread_create(&saver->thread, NULL, saver_main, saver) : -ENOENT;
        saver->started = saver->working = result == 0;
        record_result(saver, result);
    }
    pthread_mutex_unlock(&saver->lock);
}

int saver_fd(const struct saver *saver)
{
    return saver->failed_fd;
}

bool saver_check(struct saver *saver, struct buffer *problem)
{
    eventfd_read(saver->failed_fd, &(eventfd_t){0});
    pthread_mutex_lock(&saver->lock);
    int error = saver->error;
    saver->error = 0;
    pthread_mutex_unlock(&saver->lock);
    if (error == 0)
        return true;
    if (saver->path)
        ini_explain_error("Not saved:", saver->path, error, problem);
    else
        buffer_add_string(problem, "Not saved: neither HOME nor XDG_CONFIG_HOME is set");
    return false;
}

void saver_free(struct saver *saver)
{
    struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + LAST_SAVE_TIMEOUT);
    if (!saver || (saver->started && pthread_timedjoin_np(saver->thread, NULL, &deadline) != 0))
        return;
    strings_free(&saver->changes);
    file_close(&saver->failed_fd);
    pthread_mutex_destroy(&saver->lock);
    free(saver->path);
    free(saver);
}
