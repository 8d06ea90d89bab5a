/* A stand-in for MXSML. It writes by byte offset, so that it shares no type with the back end. */
#include <stdlib.h>
#include <string.h>

#include "script.h"

const int unsupported = 3;

unsigned mxSmlInit(void)
{
    return (unsigned)script_int(LIBRARY, "init", &(int){0});
}

const char *mxSmlGetErrorString(unsigned status)
{
    return status == 2 ? "No device" : "Failure";
}

unsigned mxSmlGetDeviceCount(void)
{
    return (unsigned)script_cards();
}

int mxSmlGetDeviceInfo(int card, char *info)
{
    unsigned brand = 2;
    memset(info, 0, 184);
    script_unsigned(card, "brand", &brand);
    put32(info, 0, (unsigned)card);
    put32(info, 144, brand);
    script_text(card, "name", info + 152, 32);
    return script_text(card, "bus", info + 8, 32);
}

int mxSmlGetDeviceState(int card, int *state)
{
    return script_int(card, "available", state);
}

int mxSmlGetTemperatureInfo(int card, unsigned sensor, int *temperature)
{
    return script_int(card, sensor == 0 ? "centidegrees" : "other", temperature);
}

int mxSmlGetBoardPowerInfo(int card, unsigned *size, void *ways)
{
    struct line line;
    int status = script_line(card, "milliwatts", &line);
    if (status || *size < (unsigned)line.count)
        return status ? status : 10;
    for (size_t way = 0; way < (size_t)line.count; way++) {
        put32(ways, 12 * way, 12000);
        put32(ways, 12 * way + 4, 7000);
        put32(ways, 12 * way + 8, word(&line, (int)way));
    }
    *size = (unsigned)line.count;
    return 0;
}

int mxSmlGetMemoryInfo(int card, void *info)
{
    struct line line;
    int status = script_line(card, "kibibytes", &line);
    for (size_t offset = 0; offset < 48; offset += 8)
        put64(info, offset, 4096);
    put64(info, 16, word(&line, 1));
    put64(info, 24, word(&line, 0));
    return status;
}

int mxSmlGetDeviceIpUsage(int card, unsigned ip, int *usage)
{
    return script_int(card, ip == 4 ? "xcore" : ip == 0 ? "dla" : "other", usage);
}

static int give_link(int card, const char *key, void *info)
{
    struct line line;
    int status = script_line(card, key, &line);
    memcpy(info, &(float){line.count ? strtof(line.words[0], NULL) : 0}, 4);
    put32(info, 4, word(&line, 1));
    return status;
}

int mxSmlGetPcieInfo(int card, void *info)
{
    return give_link(card, "link", info);
}

int mxSmlGetPcieMaxLinkInfo(int card, void *info)
{
    return give_link(card, "best_link", info);
}

int mxSmlGetDeviceVersion(int card, unsigned unit, char *version, const unsigned *size)
{
    return script_text(card, unit == 0 ? "bios" : unit == 1 ? "driver" : "other", version, *size);
}

int mxSmlGetNumberOfProcess(unsigned *count)
{
    struct line line;
    *count = 0;
    for (int card = 0, cards = script_cards(); card < cards; card++)
        *count += script_line(card, "processes", &line) ? 0 : (unsigned)line.count / 3;
    return 0;
}

/* The words are pid, bytes and slice. Each process also uses a card that is not this one. */
static int list_processes(int card, unsigned *count, char *list, size_t use_size)
{
    struct line line;
    int status = script_line(card, "processes", &line);
    if (status || *count < (unsigned)line.count / 3)
        return status ? status : 10;
    *count = (unsigned)line.count / 3;
    for (int i = 0; i < line.count / 3; i++, list += 72 + 64 * use_size) {
        char *other = list + 72, *own = other + use_size;
        memset(list, 0, 72 + 64 * use_size);
        put32(list, 0, word(&line, 3 * i));
        put32(list, 68, 2);
        memcpy(other, "0000:ff:00.0", sizeof "0000:ff:00.0");
        put64(other, 40, 1 << 30);
        script_text(card, "bus", own, 32);
        put64(own, 40, word(&line, 3 * i + 1));
        if (use_size > 48)
            put32(own, 52, word(&line, 3 * i + 2));
    }
    return 0;
}

int mxSmlGetSingleGpuProcess(int card, unsigned *count, char *list)
{
    return list_processes(card, count, list, 48);
}

#ifndef OLD_LIBRARY

int mxSmlGetSingleGpuProcess_v3(int card, unsigned *count, char *list)
{
    return list_processes(card, count, list, 56);
}

int mxSmlGetDeviceUnavailableReason(int card, char *reason)
{
    put32(reason, 0, 1);
    return script_text(card, "reason", reason + 4, 64);
}

int mxSmlGetBoardPowerLimit(int card, unsigned *limit)
{
    return script_unsigned(card, "limit", limit);
}

int mxSmlGetClockInfo(int card, unsigned type, unsigned *megahertz)
{
    return script_unsigned(card,
                           type == 1   ? "clock"
                           : type == 2 ? "memory_clock"
                                       : "other",
                           megahertz);
}

int mxSmlGetFanSpeedInfo(int card, unsigned *rpm, unsigned *pwm)
{
    *pwm = 77;
    return script_unsigned(card, "rpm", rpm);
}

int mxSmlGetCurrentClocksThrottleReason(int card, unsigned long long *reasons)
{
    struct line line;
    int status = script_line(card, "throttle", &line);
    *reasons = word(&line, 0);
    return status;
}

int mxSmlGetTotalEccErrors(int card, void *counts)
{
    struct line line;
    int status = script_line(card, "ecc", &line);
    for (size_t i = 0; i < 5; i++)
        put32(counts, 4 * i, word(&line, (int)i));
    return status;
}

int mxSmlGetMetaXLinkPortState(int card, void *states, unsigned *size)
{
    struct line line;
    int status = script_line(card, "ports", &line);
    if (status || *size < (unsigned)line.count)
        return status ? status : 10;
    for (int i = 0; i < line.count; i++)
        put32(states, 4 * (size_t)i, word(&line, i));
    *size = (unsigned)line.count;
    return 0;
}

int mxSmlGetMacaVersion(char *version, const unsigned *size)
{
    return script_text(LIBRARY, "runtime", version, *size);
}

#endif
