#include "config/theme_files.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>

#include "config/ini_file.h"
#include "config/settings_file.h"
#include "util/file.h"

#define SUFFIX ".ini"

static char *themes_directory(void)
{
    char *config = config_directory();
    char *themes = xformat("%s/themes", config ? config : "/nonexistent");
    free(config);
    return themes;
}

static const struct built_in_theme *find_built_in(const char *name)
{
    for (const struct built_in_theme *theme = built_in_themes; theme->name; theme++)
        if (strcasecmp(theme->name, name) == 0)
            return theme;
    return NULL;
}

void theme_names(string_vector *names)
{
    for (const struct built_in_theme *theme = built_in_themes; theme->name; theme++)
        vector_push(names, xstrdup(theme->name));
    string_vector files = {0};
    char *directory = themes_directory();
    directory_names(AT_FDCWD, directory, &files);
    vector_each(file, &files) {
        if (!ends_with(*file, SUFFIX))
            continue;
        (*file)[strlen(*file) - strlen(SUFFIX)] = '\0';
        if (!find_built_in(*file))
            vector_push(names, xstrdup(*file));
    }
    strings_free(&files);
    free(directory);
}

static bool apply_style(void *theme, const char *section, const char *key, const char *value,
                        struct buffer *problem)
{
    if (equals(section, "colors") || equals(section, "colours") || !*section)
        return theme_set(theme, key, value, problem);
    buffer_printf(problem, "'%s' is in the unknown section [%s]", key, section);
    return false;
}

static void explain_unknown(const char *name, struct buffer *problem)
{
    string_vector names = {0};
    theme_names(&names);
    buffer_printf(problem, "no theme '%s'; there are", name);
    vector_each(known, &names)
        buffer_printf(problem, "%s %s", known == names.items ? "" : ",", *known);
    strings_free(&names);
}

bool theme_load(struct theme *theme, const char *name, string_vector *warnings,
                struct buffer *problem)
{
    *theme = (struct theme){0};
    ini_visit(find_built_in("default")->text, "default", apply_style, theme, warnings);

    bool is_path = strchr(name, '/') || ends_with(name, SUFFIX);
    char *directory = themes_directory();
    char *path = is_path ? xstrdup(name) : xformat("%s/%s" SUFFIX, directory, name);
    const struct built_in_theme *built_in = find_built_in(name);
    struct buffer text = {0};
    int result = ini_load(path, &text);

    if (result == 0)
        ini_visit(text.bytes, path, apply_style, theme, warnings);
    else if (built_in)
        ini_visit(built_in->text, built_in->name, apply_style, theme, warnings);
    else if (is_path || (result != -ENOENT && result != -EACCES))
        ini_explain_error("cannot read", path, result, problem);
    else
        explain_unknown(name, problem);
    buffer_free(&text);
    free(path);
    free(directory);
    return result == 0 || built_in;
}
