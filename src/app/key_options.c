/* --keys, the settings' keys, and --list-keys. */
#include <errno.h>
#include <unistd.h>

#include "app/app.h"
#include "ui/term/rebinding.h"
#include "util/file.h"

static bool check_section(void *context, const char *section, const char *key, const char *value,
                          struct buffer *problem)
{
    if (*section && !equals(section, KEYS_SECTION))
        buffer_printf(problem, "'%s' is in [%s], but a key map has only [keys]", key, section);
    return !problem->length;
}

static bool read_key_file(const char *path, ini_line_vector *lines, string_vector *warnings,
                          struct buffer *problem)
{
    struct buffer text = {0};
    int result = ini_load(path, &text);
    if (result == 0) {
        ini_visit(text.bytes, path, check_section, NULL, warnings);
        ini_collect(text.bytes, path, "", lines);
        ini_collect(text.bytes, path, KEYS_SECTION, lines);
    } else if (result == -ENOENT) {
        buffer_printf(problem, "'%s' is not " KEYMAP_NAMES ", and there is no such file", path);
    } else {
        ini_explain_error("cannot read", path, result, problem);
    }
    buffer_free(&text);
    return result == 0;
}

/* A path in a settings file is relative to that file's folder, or starts with "~/". */
static char *path_in_settings(const struct ini_line *line)
{
    const char *slash = strrchr(line->path, '/'), *home = getenv("HOME");
    if (home && starts_with(line->value, "~/"))
        return xformat("%s%s", home, line->value + 1);
    int folder_length = slash && line->value[0] != '/' ? (int)(slash + 1 - line->path) : 0;
    return xformat("%.*s%s", folder_length, line->path, line->value);
}

/* Takes out the lines "base = NAME". Returns the map that the last one names, or else `base`. */
static const struct rebinding *take_base(ini_line_vector *lines, const struct rebinding *base,
                                         string_vector *warnings)
{
    size_t kept = 0;
    vector_each(line, lines) {
        if (!equals(line->key, "base")) {
            lines->items[kept++] = *line;
            continue;
        }
        if (named_keymap(line->value))
            base = named_keymap(line->value);
        else
            vector_push(warnings, xformat("%s:%d: the base '%s' is not " KEYMAP_NAMES, line->path,
                                          line->number, line->value));
        ini_line_free(line);
    }
    lines->count = kept;
    return base;
}

int load_keymap(struct app *app)
{
    const struct ini_line *saved = app->settings.keymap.value ? &app->settings.keymap : NULL;
    const char *asked = app->options->keys, *name = asked ? asked : saved ? saved->value : NULL;
    const struct rebinding *base = name ? named_keymap(name) : NULL;
    ini_line_vector lines = {0}, *own_lines = &app->settings.keys;
    struct buffer problem = {0};
    int status = 0;
    if (!asked && saved && !*saved->value) {
        vector_push(&app->warnings,
                    xformat("%s:%d: the value is empty; write " KEYMAP_NAMES ", or a file",
                            saved->path, saved->number));
    } else if (name && !base) {
        char *path = asked ? xstrdup(asked) : path_in_settings(saved);
        if (read_key_file(path, &lines, &app->warnings, &problem))
            base = take_base(&lines, named_keymap("default"), &app->warnings);
        else if (asked)
            status = print_diagnostic(EXIT_USAGE, "--keys: %s", problem.bytes);
        else
            vector_push(&app->warnings,
                        xformat("%s:%d: %s", saved->path, saved->number, problem.bytes));
        free(path);
    }
    const struct rebinding *own_base =
        take_base(own_lines, named_keymap("default"), &app->warnings);
    vector_each(line, own_lines)
        vector_push(&lines, *line);
    own_lines->count = 0;

    app->keymap = keymap_build(base ? base : own_base, &lines, &app->warnings);
    ini_lines_free(&lines);
    buffer_free(&problem);
    return status;
}

int list_keys(const struct app *app)
{
    struct buffer out = {0};
    keymap_write(&app->keymap, &out);
    fd_write_all(STDOUT_FILENO, out.bytes, out.length);
    buffer_free(&out);
    print_warnings(&app->warnings);
    return app->warnings.count ? EXIT_FAILURE : 0;
}
