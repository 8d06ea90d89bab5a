#include "backends/pmu/events/names.h"

#include "backends/pmu/events/generic.h"
#include "backends/pmu/events/libpfm.h"
#include "util/parse.h"
#include "util/suggest.h"

#define NAME_SIZE 256

void names_visit(const struct devices *devices, name_visitor *visit, void *context)
{
    generic_visit(visit, context);
    devices_visit(devices, visit, context);
    libpfm_visit(visit, context);
}

/* A visited name is valid only during the visit, so the best match is copied. */
struct name_suggestion {
    struct suggestion nearest;
    char name[NAME_SIZE];
};

static void offer(void *context, const char *name, const char *source, const char *help)
{
    struct name_suggestion *best = context;
    suggestion_offer(&best->nearest, name);
    if (best->nearest.name == name)
        best->nearest.name = FORMAT(best->name, "%s", name);
}

static void explain_unknown(const struct devices *devices, const char *name, struct buffer *problem)
{
    char hint[NAME_SIZE + 32];
    struct name_suggestion best = {{.typed = name}};
    names_visit(devices, offer, &best);
    buffer_printf(problem, "%sno such event%s",
                  problem->length ? "; among the other names there is " : "",
                  suggestion_hint(&best.nearest, hint, sizeof hint));
}

/* Resolves "pmu/terms/modifiers". A name such as uncore_imc means all boxes of that kind. */
static bool resolve_on_pmu(const struct devices *devices, char *text, struct pmu_event *event,
                           struct buffer *problem)
{
    const char *pmu = strsep(&text, "/"), *terms = strsep(&text, "/");
    if (!text || !*terms || !apply_modifiers(event, text + (*text == ':'))) {
        buffer_add_string(problem, "write pmu/event/ or pmu/term=value,.../, then any of ukhGH");
        return false;
    }
    struct suggestion nearest = {.typed = pmu};
    vector_each(device, &devices->all) {
        suggestion_offer(&nearest, device->name);
        if (device_matches(device, pmu) && !device_encode(devices, device, terms, event, problem))
            return false;
    }
    char hint[NAME_SIZE];
    if (!event->encodings.count)
        buffer_printf(problem, "this machine has no PMU '%s'%s", pmu,
                      suggestion_hint(&nearest, hint, sizeof hint));
    return event->encodings.count > 0;
}

/*
 * Resolves a sysfs event that is given without its PMU. The name is ambiguous if PMUs of different
 * kinds have it.
 */
static bool resolve_bare(const struct devices *devices, const char *name, struct pmu_event *event,
                         struct buffer *problem)
{
    const struct device *first = NULL;
    vector_each(device, &devices->all) {
        if (!device_has_event(devices, device, name))
            continue;
        first = first ? first : device;
        size_t kind = strlen(first->name);
        while (kind && strchr("0123456789", first->name[kind - 1]))
            kind--;
        if (!(first->is_core && device->is_core) && strncmp(device->name, first->name, kind) != 0) {
            buffer_printf(problem, "both %s and %s have it; write %s/%s/", first->name,
                          device->name, first->name, name);
            return false;
        }
        if (!device_encode(devices, device, name, event, problem))
            return false;
    }
    return first != NULL;
}

static bool resolve_plain(const struct devices *devices, char *text, struct pmu_event *event,
                          struct buffer *problem)
{
    const char *stem = strsep(&text, ":");
    if (!text || apply_modifiers(event, text)) {
        if (generic_encode(devices, stem, event) || resolve_bare(devices, stem, event, problem))
            return true;
        if (problem->length)
            return false;
    }
    if (libpfm_load(problem)) {
        bool encoded = libpfm_encode(devices, event->name, event, problem);
        if (encoded || problem->length)
            return encoded;
    }
    explain_unknown(devices, event->name, problem);
    return false;
}

bool resolve_event(const struct devices *devices, const char *name, struct pmu_event *event,
                   struct buffer *problem)
{
    char *text = xstrdup(name);
    struct buffer why = {0};
    *event = (struct pmu_event){xstrdup(name)};
    bool found = (strchr(name, '/') ? resolve_on_pmu : resolve_plain)(devices, text, event, &why);
    if (!found)
        buffer_printf(
            problem, "'%s': %s%s", name, why.bytes,
            !devices->core_types && strchr(name, '_') && !strchr(name, '/')
                ? "; this machine has no PMU, so the CPU vendors' event names are not available"
                : "");
    buffer_free(&why);
    free(text);
    return found;
}

/* A name ends at the next comma or brace, except between the slashes of "pmu/terms/". */
static size_t name_length(const char *list)
{
    size_t length = 0;
    for (bool inside = false; list[length] && (inside || !strchr(",{}", list[length])); length++)
        inside ^= list[length] == '/';
    return length;
}

static bool is_listed(const group_vector *groups, const char *name)
{
    vector_each(group, groups)
        vector_each(event, group)
            if (equals(event->name, name))
                return true;
    return false;
}

/* Adds an event to the last group. */
static bool add_event(const struct devices *devices, const char *name, group_vector *groups,
                      struct buffer *problem)
{
    event_group *group = &groups->items[groups->count - 1];
    if (!*name || is_listed(groups, name)) {
        buffer_printf(problem, *name ? "'%s' is named twice" : "a name is empty%s", name);
        return false;
    }
    struct pmu_event *event = vector_push(group, (struct pmu_event){0});
    if (!resolve_event(devices, name, event, problem))
        return false;
    if (happens_in_kernel(event) && event->excluded & NO_KERNEL)
        buffer_printf(problem, "'%s' happens only in the kernel, so it would always be 0", name);
    else if (group->count > GROUP_LIMIT)
        buffer_printf(problem, "a group holds at most %d events", GROUP_LIMIT);
    else if (!on_same_pmus(group->items, event))
        buffer_printf(problem, "'%s' and '%s' are on different PMUs, so they cannot share a group",
                      group->items->name, name);
    return !problem->length;
}

bool resolve_list(const struct devices *devices, const char *list, group_vector *groups,
                  struct buffer *problem)
{
    bool in_braces = false;
    for (const char *at = list;; at++) {
        if (!in_braces) {
            vector_push(groups, (event_group){0});
            in_braces = scan_literal(&at, "{");
        }
        size_t length = name_length(at);
        char *name = xformat("%.*s", (int)length, at);
        bool added = add_event(devices, trim(name), groups, problem);
        free(name);
        if (!added)
            return false;
        at += length;
        if (in_braces && scan_literal(&at, "}"))
            in_braces = false;
        if (*at == ',')
            continue;
        if (*at || in_braces)
            buffer_printf(problem, "'%s': write a group as {a,b}, with modifiers on each event",
                          list);
        return !problem->length;
    }
}
