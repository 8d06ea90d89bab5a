/* A stand-in for NVML. It writes by byte offset, so that it shares no type with the back end. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "script.h"

#define MOST_CARDS 32
#define MOST_PARTS 8

const int unsupported = 3;

/* What a handle points to: a card, or one of its MIG devices. */
static struct handle {
    int card, part;
    bool watched;
    int xids_told;
} handles[MOST_CARDS][MOST_PARTS + 1];

/* A MIG device's keys begin with its place: "0.name". */
static const char *key_of(const struct handle *device, const char *key)
{
    static char whole[64];
    snprintf(whole, sizeof whole, "%d.%s", device->part - 1, key);
    return device->part ? whole : key;
}

int nvmlInit_v2(void)
{
    return script_int(LIBRARY, "init", &(int){0});
}

const char *nvmlErrorString(int status)
{
    return status == 9 ? "Driver Not Loaded" : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return script_text(LIBRARY, "driver", version, length);
}

int nvmlSystemGetCudaDriverVersion(int *version)
{
    return script_int(LIBRARY, "runtime", version);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *wanted, struct handle **device)
{
    for (int card = 0; card < script_cards() && card < MOST_CARDS; card++) {
        char bus[32] = "";
        if (script_text(card, "bus", bus, sizeof bus) || strcasecmp(bus, wanted) != 0)
            continue;
        handles[card][0].card = card;
        *device = &handles[card][0];
        int status = script_int(card, "open", &(int){0});
        return status == unsupported ? 0 : status;
    }
    return 6;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)script_cards();
    return 0;
}

int nvmlDeviceGetHandleByIndex_v2(int card, struct handle **device)
{
    handles[card][0].card = card;
    *device = &handles[card][0];
    return 0;
}

int nvmlDeviceGetPciInfo_v3(const struct handle *device, char *pci)
{
    memset(pci, 0, 68);
    int status = script_text(device->card, "bus", pci, 16);
    char *at = pci - 1;
    for (size_t offset = 16; !status && offset <= 24; offset += 4)
        put32(pci, offset, strtoul(at + 1, &at, 16));
    put32(pci, 28, 0x233010de);
    return status;
}

#define FIGURE(function, key)                                           \
    int function(const struct handle *device, unsigned *out)            \
    {                                                                   \
        return script_unsigned(device->card, key_of(device, key), out); \
    }

FIGURE(nvmlDeviceGetMinorNumber, "minor")
FIGURE(nvmlDeviceGetPowerUsage, "milliwatts")
FIGURE(nvmlDeviceGetEnforcedPowerLimit, "limit")
FIGURE(nvmlDeviceGetFanSpeed, "fan")
FIGURE(nvmlDeviceGetCurrPcieLinkGeneration, "generation")
FIGURE(nvmlDeviceGetCurrPcieLinkWidth, "width")
FIGURE(nvmlDeviceGetGpuMaxPcieLinkGeneration, "best_generation")
FIGURE(nvmlDeviceGetIndex, "index")
/* These two give the most that the card and its slot can do together. */
FIGURE(nvmlDeviceGetMaxPcieLinkGeneration, "generation")
FIGURE(nvmlDeviceGetMaxPcieLinkWidth, "width")

int nvmlDeviceGetEncoderUtilization(const struct handle *device, unsigned *percent,
                                    unsigned *period)
{
    *period = 167000;
    return script_unsigned(device->card, "encoder", percent);
}

int nvmlDeviceGetDecoderUtilization(const struct handle *device, unsigned *percent,
                                    unsigned *period)
{
    *period = 167000;
    return script_unsigned(device->card, "decoder", percent);
}

int nvmlDeviceGetUUID(const struct handle *device, char *uuid, unsigned length)
{
    return script_text(device->card, key_of(device, "uuid"), uuid, length);
}

int nvmlDeviceGetName(const struct handle *device, char *name, unsigned length)
{
    return script_text(device->card, key_of(device, "name"), name, length);
}

int nvmlDeviceGetVbiosVersion(const struct handle *device, char *version, unsigned length)
{
    return script_text(device->card, "bios", version, length);
}

int nvmlDeviceGetTemperature(const struct handle *device, int sensor, unsigned *degrees)
{
    return sensor ? 2 : script_unsigned(device->card, "degrees", degrees);
}

/* The words are used, total and reserved. */
int nvmlDeviceGetMemoryInfo(const struct handle *device, void *memory)
{
    struct line line;
    int status = script_line(device->card, key_of(device, "bytes"), &line);
    put64(memory, 0, word(&line, 1));
    put64(memory, 8, word(&line, 1) - word(&line, 0) - word(&line, 2));
    put64(memory, 16, word(&line, 0) + word(&line, 2));
    return status;
}

int nvmlDeviceGetUtilizationRates(const struct handle *device, unsigned *rates)
{
    rates[1] = 13;
    script_unsigned(device->card, "memory_busy", &rates[1]);
    return script_unsigned(device->card, "busy", &rates[0]);
}

int nvmlDeviceGetClockInfo(const struct handle *device, int type, unsigned *megahertz)
{
    return script_unsigned(device->card,
                           type == 1   ? "clock"
                           : type == 2 ? "memory_clock"
                                       : "other",
                           megahertz);
}

static int give_wide(const struct handle *device, const char *key, int at, unsigned long long *out)
{
    struct line line;
    int status = script_line(device->card, key, &line);
    *out = word(&line, at);
    return status;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(const struct handle *device, unsigned long long *out)
{
    return give_wide(device, "throttle", 0, out);
}

int nvmlDeviceGetTotalEccErrors(const struct handle *device, int type, int counter,
                                unsigned long long *count)
{
    return give_wide(device, counter == 0 ? "ecc" : "other", type, count);
}

/* The words are pid, bytes and GPU instance. */
static int list_processes(const struct handle *device, const char *key, unsigned *count, char *list,
                          size_t size)
{
    struct line line;
    int status = script_line(device->card, key_of(device, key), &line);
    unsigned room = *count;
    *count = (unsigned)line.count / 3;
    if (status || room < *count)
        return status ? status : 7;
    for (int i = 0; i < line.count / 3; i++, list += size) {
        memset(list, 0x55, size);
        put32(list, 0, word(&line, 3 * i));
        put64(list, 8, word(&line, 3 * i + 1));
        if (size > 16)
            put32(list, 16, word(&line, 3 * i + 2));
    }
    return 0;
}

#define LIST(function, key, size)                                          \
    int function(const struct handle *device, unsigned *count, char *list) \
    {                                                                      \
        return list_processes(device, key, count, list, size);             \
    }

LIST(nvmlDeviceGetComputeRunningProcesses, "processes", 16)
LIST(nvmlDeviceGetGraphicsRunningProcesses, "graphics", 16)

#ifndef OLD_LIBRARY

LIST(nvmlDeviceGetComputeRunningProcesses_v2, "processes", 24)
LIST(nvmlDeviceGetGraphicsRunningProcesses_v2, "graphics", 24)
LIST(nvmlDeviceGetMPSComputeRunningProcesses_v2, "mps", 24)
LIST(nvmlDeviceGetComputeRunningProcesses_v3, "processes", 32) /* as drivers 535.43 to 535.86 */
FIGURE(nvmlDeviceGetGpuInstanceId, "instance")

int nvmlDeviceGetTemperatureV(const struct handle *device, unsigned *record)
{
    return record[0] != 0x0100000c ? 25
                                   : nvmlDeviceGetTemperature(device, (int)record[1], &record[2]);
}

int nvmlDeviceGetMemoryInfo_v2(const struct handle *device, void *memory)
{
    struct line line;
    if (*(const unsigned *)memory != 0x02000028)
        return 25;
    int status = script_line(device->card, key_of(device, "bytes"), &line);
    put64(memory, 8, word(&line, 1));
    put64(memory, 16, word(&line, 2));
    put64(memory, 24, word(&line, 1) - word(&line, 0) - word(&line, 2));
    put64(memory, 32, word(&line, 0));
    return status;
}

int nvmlDeviceGetNvLinkState(const struct handle *device, int link, int *active)
{
    struct line line;
    int status = script_line(device->card, "nvlinks", &line);
    *active = (int)word(&line, link);
    return status ? status : link < line.count ? 0 : 2;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The words are pid and percent. Like some drivers, it also gives samples from before `after`. */
int nvmlDeviceGetProcessUtilization(const struct handle *device, char *samples, unsigned *count,
                                    unsigned long long after)
{
    struct line line;
    int status = script_line(device->card, "samples", &line);
    for (int i = 0; i < line.count / 2; i++, samples += 32) {
        memset(samples, 0, 32);
        put32(samples, 0, word(&line, 2 * i));
        unsigned age = 0;
        script_unsigned(device->card, "sample_age", &age);
        put64(samples, 8, (unsigned long long)(1e6 * (seconds_on(CLOCK_REALTIME) - age)));
        put32(samples, 16, word(&line, 2 * i + 1));
        put32(samples, 20, 99);
    }
    *count = (unsigned)line.count / 2;
    return status ? status : line.count ? 0 : 6;
}

int nvmlDeviceGetMigMode(const struct handle *device, unsigned *current, unsigned *pending)
{
    *pending = 0;
    return script_unsigned(device->card, "mig", current);
}

int nvmlDeviceGetMaxMigDeviceCount(const struct handle *device, unsigned *count)
{
    *count = MOST_PARTS - 1;
    return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const struct handle *device, int index,
                                        struct handle **part)
{
    *part = &handles[device->card][index + 1];
    **part = (struct handle){device->card, index + 1};
    return nvmlDeviceGetGpuInstanceId(*part, &(unsigned){0}) ? 6 : 0;
}

int nvmlEventSetCreate(void **set)
{
    *set = handles;
    return 0;
}

int nvmlDeviceRegisterEvents(struct handle *device, unsigned long long types, void *set)
{
    device->watched = types & 8 && set == handles;
    return 0;
}

int nvmlEventSetWait_v2(void *set, void *event, unsigned milliseconds)
{
    for (int card = 0; card < MOST_CARDS; card++) {
        struct handle *device = &handles[card][0];
        struct line line;
        if (!device->watched || script_line(card, "xids", &line) || device->xids_told >= line.count)
            continue;
        put64(event, 0, (uintptr_t)device);
        put64(event, 8, 8);
        put64(event, 16, word(&line, device->xids_told++));
        unsigned instance = UINT32_MAX;
        script_unsigned(card, "xid_instance", &instance);
        put32(event, 24, instance);
        put32(event, 28, UINT32_MAX);
        return 0;
    }
    return 10;
}

/* The key is "field" and the id. The words are the value and, for a counter, its rise a second. */
int nvmlDeviceGetFieldValues(const struct handle *device, int count, char *field)
{
    for (; count--; field += 40) {
        char key[32];
        struct line line;
        unsigned id = ((unsigned *)field)[0], scope = ((unsigned *)field)[1];
        snprintf(key, sizeof key, "field%u", id);
        int status = script_line(device->card, key, &line);
        bool is_link = id == 138 || id == 139, is_wide = is_link || id == 83;
        double value =
            (double)word(&line, 0) + (double)word(&line, 1) * seconds_on(CLOCK_MONOTONIC);
        if (is_link && scope != UINT32_MAX)
            value /= 12; /* one link */
        put32(field, 24, is_wide ? 3 : 1);
        put32(field, 28, (unsigned)status);
        put64(field, 32, UINT64_MAX);
        (is_wide ? put64 : put32)(field, 32, (unsigned long long)value);
    }
    return 0;
}

int nvmlGpmQueryDeviceSupport(const struct handle *device, unsigned *support)
{
    return support[0] != 1 ? 25 : script_unsigned(device->card, "gpm", &support[1]);
}

struct gpm_sample {
    struct handle of;
    double seconds;
};

int nvmlGpmSampleAlloc(struct gpm_sample **sample)
{
    *sample = calloc(1, sizeof **sample);
    return 0;
}

int nvmlGpmSampleGet(const struct handle *device, struct gpm_sample *sample)
{
    *sample = (struct gpm_sample){*device, seconds_on(CLOCK_MONOTONIC)};
    return script_int(device->card, "gpm_sample", &(int){0}) == 4 ? 4 : 0;
}

int nvmlGpmMigSampleGet(const struct handle *device, unsigned instance, struct gpm_sample *sample)
{
    for (int part = 1; part < MOST_PARTS; part++) {
        unsigned id;
        struct handle each = {device->card, part};
        if (nvmlDeviceGetGpuInstanceId(&each, &id) == 0 && id == instance)
            return nvmlGpmSampleGet(&each, sample);
    }
    return 2;
}

/* The key is "metric" and the id. */
int nvmlGpmMetricsGet(char *request)
{
    const struct gpm_sample *first = ((void **)request)[1], *second = ((void **)request)[2];
    if (((unsigned *)request)[0] != 1)
        return 25;
    if (!first || !second || first->seconds == 0 || second->seconds <= first->seconds ||
        first->of.card != second->of.card || first->of.part != second->of.part)
        return 2;
    char *metric = request + 24;
    for (unsigned count = ((unsigned *)request)[1]; count--; metric += 40) {
        char key[32];
        unsigned value = 0;
        snprintf(key, sizeof key, "metric%u", *(unsigned *)metric);
        put32(metric, 4,
              (unsigned)script_unsigned(first->of.card, key_of(&first->of, key), &value));
        memcpy(metric + 8, &(double){value}, 8);
    }
    return 0;
}

#endif
