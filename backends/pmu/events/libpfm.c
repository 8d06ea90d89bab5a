#include "backends/pmu/events/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>

#include "util/dynlib.h"
#include "util/suggest.h"

#define LIBRARY "libpfm.so.4"
#define ALL_MODES (PFM_PLM0 | PFM_PLM3 | PFM_PLMH)
#define MAX_PMUS 4096 /* a newer library knows more PMUs than the header at build time */

// clang-format off
#define EACH_CALL(X) \
    X(initialize) X(strerror) X(get_os_event_encoding) X(get_pmu_info) X(get_event_info) \
    X(get_event_attr_info) X(get_event_next) X(find_event)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared
#define DECLARE(name) __typeof__(pfm_##name) *name;
#define SYMBOL(name) DYNLIB_SYMBOL(pfm_##name, pfm.name),

static struct {
    bool tried, ready;
    EACH_CALL(DECLARE)
} pfm;

static bool load(void)
{
    if (pfm.tried)
        return pfm.ready;
    static const struct dynlib_symbol symbols[] = {EACH_CALL(SYMBOL)};
    pfm.tried = true;
    pfm.ready =
        dynlib_load(LIBRARY, symbols, COUNT_OF(symbols), NULL) && pfm.initialize() == PFM_SUCCESS;
    return pfm.ready;
}

static bool describe(int index, pfm_event_info_t *event, pfm_pmu_info_t *pmu)
{
    *event = (pfm_event_info_t){.size = sizeof *event};
    *pmu = (pfm_pmu_info_t){.size = sizeof *pmu};
    return pfm.get_event_info(index, PFM_OS_NONE, event) == PFM_SUCCESS &&
           pfm.get_pmu_info(event->pmu, pmu) == PFM_SUCCESS;
}

static bool describe_mask(const pfm_event_info_t *event, int index, pfm_event_attr_info_t *mask)
{
    *mask = (pfm_event_attr_info_t){.size = sizeof *mask};
    return pfm.get_event_attr_info(event->idx, index, PFM_OS_NONE, mask) == PFM_SUCCESS &&
           mask->type == PFM_ATTR_UMASK;
}

/*
 * libpfm4 looks for an uncore box in the real /sys, not under --sysroot. So hwtop finds the box
 * itself: libpfm4's "skx_unc_imc0" is the kernel's uncore_imc_0.
 */
static bool encode_for_box(const struct devices *devices, const char *name, struct pmu_event *event)
{
    uint64_t codes[8] = {0};
    pfm_pmu_encode_arg_t raw = {.codes = codes, .size = sizeof raw, .count = COUNT_OF(codes)};
    pfm_event_info_t info;
    pfm_pmu_info_t pmu;
    if (pfm.get_os_event_encoding(name, ALL_MODES, PFM_OS_NONE, &raw) != PFM_SUCCESS ||
        raw.count != 1 || !describe(raw.idx, &info, &pmu) || !strstr(pmu.name, "_unc_"))
        return false;
    char box[PMU_NAME_SIZE];
    const char *kind = strstr(pmu.name, "_unc_") + strlen("_unc_");
    int letters = (int)strlen(kind);
    while (letters && kind[letters - 1] >= '0' && kind[letters - 1] <= '9')
        letters--;
    FORMAT(box, "uncore_%.*s%s%s", letters, kind, kind[letters] ? "_" : "", kind + letters);
    vector_each(device, &devices->all)
        if (equals(device->name, box))
            devices_add_encodings(devices, device->type, codes, event);
    return event->encodings.count > 0;
}

static void take_modes(const struct perf_event_attr *attr, const char *name,
                       struct pmu_event *event)
{
    if (event->is_uncore)
        return;
    event->excluded = (attr->exclude_user ? NO_USER : 0U) | (attr->exclude_kernel ? NO_KERNEL : 0U);
    if (event->excluded && attr->exclude_hv)
        event->excluded |= NO_HYPERVISOR;
    /*
     * By default libpfm4 excludes guests, but the generic events include them. So its choice is
     * used only if the name has a guest or host modifier.
     */
    if (strcasestr(name, ":mg") || strcasestr(name, ":mh"))
        event->excluded |=
            (attr->exclude_guest ? NO_GUEST : 0U) | (attr->exclude_host ? NO_HOST : 0U);
}

static void suggest_mask(const char *name, struct buffer *problem)
{
    const char *prefix_end = strstr(name, "::");
    const char *bare = prefix_end ? prefix_end + 2 : name, *rest = bare + strcspn(bare, ":.");
    char stem[256], typed[128], hint[160];
    pfm_event_info_t event;
    pfm_pmu_info_t pmu;
    if (!describe(pfm.find_event(FORMAT(stem, "%.*s", (int)(rest - name), name)), &event, &pmu))
        return;
    rest += *rest != '\0';
    struct suggestion nearest = {.typed = FORMAT(typed, "%.*s", (int)strcspn(rest, ":"), rest)};
    pfm_event_attr_info_t mask;
    for (int i = 0; *typed && i < event.nattrs; i++)
        if (describe_mask(&event, i, &mask))
            suggestion_offer(&nearest, mask.name);
    if (nearest.distance)
        buffer_add_string(problem, suggestion_hint(&nearest, hint, sizeof hint));
}

bool libpfm_load(struct buffer *problem)
{
    if (!load())
        buffer_add_string(problem, "the vendors' names need " LIBRARY ", which cannot be loaded");
    return pfm.ready;
}

bool libpfm_encode(const struct devices *devices, const char *name, struct pmu_event *event,
                   struct buffer *problem)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    int result = pfm.get_os_event_encoding(name, ALL_MODES, PFM_OS_PERF_EVENT, &request);
    if (result == PFM_SUCCESS) {
        /* bp_addr and bp_len share their unions with config1 and config2. */
        devices_add_encodings(devices, attr.type,
                              (uint64_t[3]){attr.config, attr.bp_addr, attr.bp_len}, event);
        take_modes(&attr, name, event);
        return true;
    }
    if (encode_for_box(devices, name, event))
        return true;
    if (result == PFM_ERR_NOTFOUND)
        return false;
    buffer_add_string(problem, result == PFM_ERR_NOTSUPP ? "the kernel does not offer its PMU"
                                                         : pfm.strerror(result));
    suggest_mask(name, problem);
    return false;
}

static void visit_event(const pfm_event_info_t *event, const pfm_pmu_info_t *pmu,
                        name_visitor *visit, void *context)
{
    char stem[160], name[320];
    bool prefixed = pmu->type == PFM_PMU_TYPE_UNCORE;
    FORMAT(stem, "%s%s%s", prefixed ? pmu->name : "", prefixed ? "::" : "", event->name);
    visit(context, stem, pmu->name, event->desc ? event->desc : "");
    pfm_event_attr_info_t mask;
    for (int i = 0; i < event->nattrs; i++)
        if (describe_mask(event, i, &mask))
            visit(context, FORMAT(name, "%s:%s", stem, mask.name), pmu->name,
                  mask.desc ? mask.desc : "");
}

void libpfm_visit(name_visitor *visit, void *context)
{
    for (int id = 0; id < MAX_PMUS && load(); id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        pfm_event_info_t event;
        /* Skip libpfm4's generic events: generic.c lists the same events. */
        if (pfm.get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index >= 0; index = pfm.get_event_next(index))
            if (describe(index, &event, &pmu))
                visit_event(&event, &pmu, visit, context);
    }
}
