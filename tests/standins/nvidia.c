/* A stand-in for NVML. It writes by byte offset, so that it shares no type with the back end. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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
        return 0;
    }
    return 6;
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
FIGURE(nvmlDeviceGetMaxPcieLinkGeneration, "best_generation")
FIGURE(nvmlDeviceGetMaxPcieLinkWidth, "best_width")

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
    int status = script_line(device->card, key, &line);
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

/* The words are pid and percent. */
int nvmlDeviceGetProcessUtilization(const struct handle *device, char *samples, unsigned *count,
                                    unsigned long long after)
{
    struct line line;
    int status = script_line(device->card, "samples", &line);
    for (int i = 0; i < line.count / 2; i++, samples += 32) {
        memset(samples, 0, 32);
        put32(samples, 0, word(&line, 2 * i));
        put64(samples, 8, after + 1);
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
        put64(event, 24, UINT64_MAX);
        return 0;
    }
    return 10;
}

#endif
