/* The parts of a bundle that can be switched off: those built in, and the user's scripts. */
#include <strings.h>
#include <unistd.h>

#include "backends/accelerator/vendor.h"
#include "sink/bundle/bundle.h"
#include "util/parse.h"
#include "util/path.h"

/* False if the vendor's tool is not installed. */
static bool run_smi(struct bundle *bundle, const struct vendor_smi *smi, const char *when)
{
    struct path program;
    char output[96];
    if (!find_vendor_program(smi->program, smi->folder, &program))
        return false;
    FORMAT(output, "extra-info/environment/%s_%s", smi->program, when);
    array_each(argument, smi->arguments)
        if (*argument)
            subprocess_run(bundle, smi->program,
                           (const char *[]){program.text, **argument ? *argument : NULL, NULL},
                           NULL, output);
    return true;
}

static void save_smi(struct bundle *bundle, const char *when)
{
    struct buffer names = {0};
    bool any = false;
    for (size_t i = 0; i < vendor_count; i++) {
        const struct vendor_smi *smi = &vendors[i]->smi;
        if (!smi->program)
            continue;
        any |= run_smi(bundle, smi, when);
        buffer_printf(&names, "%s%s", names.length ? ", " : "", smi->program);
    }
    if (!any && equals(when, "before"))
        manifest_note(bundle, "skipped", "smi", "absent: none of these is installed: %s",
                      names.bytes);
    buffer_free(&names);
}

static void save_smi_before(struct bundle *bundle)
{
    save_smi(bundle, "before");
}

static void save_smi_after(struct bundle *bundle)
{
    save_smi(bundle, "after");
}

static const struct module {
    const char *name;
    void (*before)(struct bundle *bundle), (*after)(struct bundle *bundle);
    bool uses_only_samples; /* so --redact covers what it writes; other modules are then off */
} built_in[] = {
    {"core", allow_cores, collect_cores},
    {"ascend", prepare_ascend, collect_ascend},
    {"smi", save_smi_before, save_smi_after},
    {"stacks", NULL, save_stacks, true},
};

/* The ".sh" of a script's name may be left out. */
static bool has_name(const char *name, const char *typed)
{
    size_t length = strlen(typed);
    return strncasecmp(name, typed, length) == 0 && (!name[length] || equals(name + length, ".sh"));
}

static bool is_no_module(const void *context, const char *typed)
{
    const struct bundle *bundle = context;
    bool known = false;
    array_each(module, built_in)
        known |= has_name(module->name, typed);
    vector_each(script, &bundle->scripts)
        known |= has_name(script->name, typed);
    return !known;
}

static bool is_this_module(const void *name, const char *typed)
{
    return has_name(name, typed);
}

/* Returns a copy of the first word of --no-module that matches, or NULL. */
static char *find_switched_off(const struct bundle_options *options,
                               bool (*matches)(const void *context, const char *typed),
                               const void *context)
{
    char *found = NULL;
    vector_each(list, &options->without) {
        char *copy = xstrdup(*list), *rest = copy;
        for (const char *typed; !found && (typed = next_item(&rest));)
            if (matches(context, typed))
                found = xstrdup(typed);
        free(copy);
    }
    return found;
}

bool module_is_on(const struct bundle_options *options, const char *name)
{
    char *word = find_switched_off(options, is_this_module, name);
    bool on = !word;
    free(word);
    return on;
}

static bool would_escape_redaction(const struct bundle *bundle, const struct module *module)
{
    return bundle->options.is_redacted && !module->uses_only_samples;
}

bool choose_modules(struct bundle *bundle, struct buffer *problem)
{
    vector_each(typed, &bundle->options.scripts) {
        char *path = realpath(*typed, NULL);
        if (path)
            vector_push(&bundle->scripts, (struct script){path, path_leaf(*typed)});
        if (!path || access(path, R_OK) < 0) {
            buffer_printf(problem, "--module: cannot read %s: %s", *typed, strerror(errno));
            return false;
        }
    }
    char *unknown = find_switched_off(&bundle->options, is_no_module, bundle);
    if (!unknown)
        return true;
    buffer_printf(
        problem,
        "--no-module: no module '%s'; there are core, ascend, smi, stacks and those of --module",
        unknown);
    free(unknown);
    return false;
}

void set_default_variable(struct bundle *bundle, const char *name, const char *value)
{
    if (!getenv(name))
        vector_push(&bundle->context->launch->variables, xformat("%s=%s", name, value));
}

/* A script that is not executable is run with bash, as npucollector does with its plug-ins. */
static void call_script(struct bundle *bundle, struct script *script, const char *phase)
{
    char what[NAME_MAX + 32], log[NAME_MAX + 32];
    const char *words[] = {"bash", script->path, phase, bundle->folder, NULL};
    const char *const *argv = words + (access(script->path, X_OK) == 0);
    FORMAT(log, OWN_FOLDER "/modules/%s.log", script->name);
    if (equals(phase, "running_process"))
        script->running = subprocess_start(bundle, argv, NULL, log);
    else if (!subprocess_run(bundle, FORMAT(what, "%s %s", script->name, phase), argv, NULL, log)) {
        sink_warn(&bundle->sink, "the module %s failed or hung; see the bundle's manifest", what);
        script->failed = true;
    }
}

void run_modules_before(struct bundle *bundle)
{
    array_each(module, built_in)
        if (!module_is_on(&bundle->options, module->name))
            manifest_note(bundle, "skipped", module->name, "switched off");
        else if (would_escape_redaction(bundle, module))
            manifest_note(bundle, "skipped", module->name, NOT_REDACTABLE);
        else if (module->before)
            module->before(bundle);
    vector_each(script, &bundle->scripts)
        if (module_is_on(&bundle->options, script->name))
            call_script(bundle, script, "pre_process");
        else
            manifest_note(bundle, "skipped", script->name, "switched off");
    vector_each(script, &bundle->scripts)
        if (module_is_on(&bundle->options, script->name) && !script->failed)
            call_script(bundle, script, "running_process");
}

void run_modules_after(struct bundle *bundle)
{
    char what[NAME_MAX + 32];
    vector_each(script, &bundle->scripts)
        if (script->running > 0)
            subprocess_stop(bundle, script->running,
                            FORMAT(what, "%s running_process", script->name));
    array_each(module, built_in)
        if (module_is_on(&bundle->options, module->name) && !would_escape_redaction(bundle, module))
            module->after(bundle);
    vector_each(script, &bundle->scripts)
        if (module_is_on(&bundle->options, script->name) && !script->failed)
            call_script(bundle, script, "post_process");
}
