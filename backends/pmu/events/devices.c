#include "backends/pmu/events/devices.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/perf_event.h>

#include "util/old_linux.h"
#include "util/parse.h"
#include "util/suggest.h"

#define MAX_CPUS 8192
#define TERMS_SIZE 256

static bool read_file(const struct devices *devices, const char *device, const char *folder,
                      const char *name, char *out, size_t size)
{
    char path[PATH_MAX];
    return !strchr(name, '/') &&
           file_read_first_line(devices->fd, FORMAT(path, "%s/%s/%s", device, folder, name), out,
                                size) == 0;
}

static bool read_cpus(const struct devices *devices, struct device *device, const char *file)
{
    char list[8192];
    uint64_t first, last;
    if (!read_file(devices, device->name, ".", file, list, sizeof list))
        return false;
    for (const char *at = list; scan_range(&at, &first, &last);)
        for (uint64_t cpu = first; cpu <= MIN(last, MAX_CPUS); cpu++)
            vector_push(&device->cpus, (int)cpu);
    vector_sort(&device->cpus, compare_ints);
    return true;
}

static void add_device(struct devices *devices, const char *name)
{
    char path[PATH_MAX];
    int64_t type;
    if (file_read_integer(devices->fd, FORMAT(path, "%s/type", name), &type) < 0)
        return;
    struct device device = {xstrdup(name), (uint32_t)type};
    bool lists_cpus = read_cpus(devices, &device, "cpus");
    device.is_uncore = !lists_cpus && read_cpus(devices, &device, "cpumask");
    device.is_core =
        device.cpus.count ? lists_cpus : equals(name, "cpu") || equals(name, "cpum_cf");
    devices->core_types += device.is_core;
    vector_push(&devices->all, device);
}

int64_t read_paranoid_level(const struct sysroot *root)
{
    int64_t level;
    return file_read_integer(root->proc, "sys/kernel/perf_event_paranoid", &level) == 0 ? level : 0;
}

void devices_open(struct devices *devices, const struct sysroot *root)
{
    string_vector names = {0};
    *devices = (struct devices){directory_open(root->fd, PMU_FOLDER)};
    directory_names(root->fd, PMU_FOLDER, &names);
    vector_each(name, &names)
        add_device(devices, *name);
    strings_free(&names);
}

void devices_close(struct devices *devices)
{
    vector_each(device, &devices->all) {
        free(device->name);
        vector_free(&device->cpus);
    }
    vector_free(&devices->all);
    file_close(&devices->fd);
}

bool device_has_event(const struct devices *devices, const struct device *device, const char *name)
{
    char terms[TERMS_SIZE];
    return !strchr(name, '.') &&
           read_file(devices, device->name, "events", name, terms, sizeof terms);
}

static struct encoding *add_encoding(const struct devices *devices, const struct device *device,
                                     struct pmu_event *event)
{
    struct encoding *encoding = vector_push(&event->encodings, (struct encoding){0});
    if (!device)
        return encoding;
    FORMAT(encoding->pmu, "%s", device->name);
    encoding->type = device->type;
    if (!device->is_core || devices->core_types > 1)
        vector_copy(&encoding->cpus, &device->cpus);
    event->is_uncore |= device->is_uncore;
    event->on_some_cores = device->is_core && (int)event->encodings.count < devices->core_types;
    return encoding;
}

/*
 * Puts a value into the bits that a format such as "config:0-7,32-35" names. Returns false if the
 * value does not fit.
 */
static bool set_format_bits(const char *format, uint64_t value, uint64_t config[3])
{
    uint64_t word = 0, first, last;
    if (!scan_literal(&format, "config"))
        return false;
    scan_u64(&format, &word);
    if (word > 2 || !scan_literal(&format, ":"))
        return false;
    while (scan_range(&format, &first, &last))
        for (uint64_t bit = first; bit <= MIN(last, 63); bit++, value >>= 1)
            config[word] = (config[word] & ~BIT(bit)) | (value & 1) << bit;
    return value == 0;
}

static void explain_unknown_term(const struct devices *devices, const struct device *device,
                                 const char *term, struct buffer *problem)
{
    char path[PATH_MAX], hint[TERMS_SIZE];
    string_vector events = {0}, formats = {0};
    struct suggestion nearest = {.typed = term};
    directory_names(devices->fd, FORMAT(path, "%s/events", device->name), &events);
    directory_names(devices->fd, FORMAT(path, "%s/format", device->name), &formats);
    vector_each(name, &events)
        if (!strchr(*name, '.'))
            suggestion_offer(&nearest, *name);
    vector_each(name, &formats)
        suggestion_offer(&nearest, *name);
    buffer_printf(problem, "%s has no event or term '%s'%s", device->name, term,
                  suggestion_hint(&nearest, hint, sizeof hint));
    strings_free(&events);
    strings_free(&formats);
}

static bool parse_value(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

/* Applies a term such as "umask=0x0f". A term with no value, such as "edge", means 1. */
static bool apply_term(const struct devices *devices, const struct device *device, char *term,
                       struct encoding *encoding, struct buffer *problem)
{
    char format[TERMS_SIZE];
    const char *name = strsep(&term, "=");
    uint64_t value = 1;
    if (equals(name, "config") || equals(name, "config1") || equals(name, "config2")) {
        FORMAT(format, "%s:0-63", name);
    } else if (!read_file(devices, device->name, "format", name, format, sizeof format)) {
        explain_unknown_term(devices, device, name, problem);
        return false;
    }
    if (term && !parse_value(term, &value))
        buffer_printf(problem, "%s needs a number, not '%s'", name, term);
    else if (!set_format_bits(format, value, encoding->config))
        buffer_printf(problem, "%s does not fit in %s, which is %s", term ? term : "1", name,
                      format);
    else
        return true;
    return false;
}

static bool apply_named_event(const struct devices *devices, const struct device *device,
                              const char *name, struct pmu_event *event, struct buffer *problem)
{
    char terms[TERMS_SIZE] = "", file[NAME_MAX + 16], text[64], *rest = terms;
    if (read_file(devices, device->name, "events", FORMAT(file, "%s.snapshot", name), text,
                  sizeof text)) {
        buffer_printf(problem, "%s is a momentary value, not a count", name);
        return false;
    }
    if (read_file(devices, device->name, "events", FORMAT(file, "%s.scale", name), text,
                  sizeof text))
        event->scale = strtod(text, NULL);
    if (read_file(devices, device->name, "events", FORMAT(file, "%s.unit", name), text,
                  sizeof text))
        FORMAT(event->unit, "%s", text);

    read_file(devices, device->name, "events", name, terms, sizeof terms);
    struct encoding *encoding = &event->encodings.items[event->encodings.count - 1];
    /* A term such as "core=?" has no value in sysfs: the user must supply it. */
    for (char *term; (term = next_item(&rest));)
        if (!ends_with(term, "=?") && !apply_term(devices, device, term, encoding, problem))
            return false;
    return true;
}

bool device_encode(const struct devices *devices, const struct device *device, const char *terms,
                   struct pmu_event *event, struct buffer *problem)
{
    struct encoding *encoding = add_encoding(devices, device, event);
    char *copy = xstrdup(terms), *rest = copy;
    bool valid = true;
    for (char *term; valid && (term = next_item(&rest));)
        valid = device_has_event(devices, device, term)
                    ? apply_named_event(devices, device, term, event, problem)
                    : apply_term(devices, device, term, encoding, problem);
    free(copy);
    return valid;
}

void devices_add_encodings(const struct devices *devices, uint32_t type, const uint64_t config[3],
                           struct pmu_event *event)
{
    bool on_each_type =
        (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) && devices->core_types > 1;
    size_t first = event->encodings.count;
    vector_each(device, &devices->all)
        if (on_each_type ? device->is_core : device->type == type)
            add_encoding(devices, device, event);
    if (event->encodings.count == first)
        add_encoding(devices, NULL, event);

    for (size_t i = first; i < event->encodings.count; i++) {
        struct encoding *encoding = &event->encodings.items[i];
        memcpy(encoding->config, config, sizeof encoding->config);
        if (on_each_type)
            encoding->config[0] |= (uint64_t)encoding->type << PERF_PMU_TYPE_SHIFT;
        encoding->type = type;
    }
}

static bool is_box_of(const char *device, const char *kind)
{
    if (!starts_with(device, kind))
        return false;
    const char *rest = device + strlen(kind);
    return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool device_matches(const struct device *device, const char *name)
{
    const char *bare = device->name;
    scan_literal(&bare, "uncore_");
    return is_box_of(device->name, name) || is_box_of(bare, name) ||
           fnmatch(name, device->name, 0) == 0;
}

void devices_visit(const struct devices *devices, name_visitor *visit, void *context)
{
    vector_each(device, &devices->all) {
        char text[PATH_MAX], terms[TERMS_SIZE];
        string_vector names = {0};
        directory_names(devices->fd, FORMAT(text, "%s/events", device->name), &names);
        vector_each(name, &names)
            if (!strchr(*name, '.') &&
                read_file(devices, device->name, "events", *name, terms, sizeof terms))
                visit(context, FORMAT(text, "%s/%s/", device->name, *name), "sysfs", terms);
        strings_free(&names);
    }
}
