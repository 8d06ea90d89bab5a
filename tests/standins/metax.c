/* A stand-in for MXSML. It writes by byte offset, so that it shares no type with the back end. */
#include <stdio.h>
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
    script_text(card, "uuid", info + 48, 96);
    script_text(card, "name", info + 152, 32);
    return script_text(card, "bus", info + 8, 32);
}

int mxSmlGetDeviceState(int card, int *state)
{
    return script_int(card, "available", state);
}

int mxSmlGetTemperatureInfo(int card, unsigned sensor, int *temperature)
{
    return script_int(card,
                      sensor == 0    ? "centidegrees"
                      : sensor == 15 ? "hbm_centidegrees"
                                     : "other",
                      temperature);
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

static int give_memory(int card, const char *key, void *info)
{
    struct line line;
    int status = script_line(card, key, &line);
    for (size_t offset = 0; offset < 48; offset += 8)
        put64(info, offset, 4096);
    put64(info, 16, word(&line, 1));
    put64(info, 24, word(&line, 0));
    return status;
}

int mxSmlGetMemoryInfo(int card, void *info)
{
    return give_memory(card, "kibibytes", info);
}

/* The keys are "ip11" and the like. A chip gives a clock for each of its clusters. */
int mxSmlGetClocks(int card, unsigned ip, unsigned *size, unsigned *megahertz)
{
    char key[16];
    struct line line;
    snprintf(key, sizeof key, "ip%u", ip);
    int status = script_line(card, key, &line);
    if (status || *size < 9)
        return status ? 9 : 10;
    for (*size = 0; *size < (unsigned)line.count; ++*size)
        megahertz[*size] = (unsigned)word(&line, (int)*size);
    return 0;
}

int mxSmlGetPcieThroughput(int card, void *throughput)
{
    struct line line;
    int status = script_line(card, "pcie_rx_tx", &line);
    put32(throughput, 0, word(&line, 0));
    put32(throughput, 4, word(&line, 1));
    return status;
}

int mxSmlGetDeviceIpUsage(int card, unsigned ip, int *usage)
{
    return script_int(card, ip == 4 ? "xcore" : ip == 0 ? "dla" : ip == 5 ? "mma" : "other", usage);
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

/* The key of one die or sGPU, such as "1.xcore". */
static const char *part_key(unsigned part, const char *key)
{
    static char text[64];
    snprintf(text, sizeof text, "%u.%s", part, key);
    return text;
}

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

int mxSmlGetTotalEnergyConsumption(int card, void *energy)
{
    struct line line;
    int status = script_line(card, "millijoules", &line);
    put64(energy, 0, word(&line, 0));
    return status;
}

int mxSmlGetHbmBandwidthUtilization(int card, unsigned *percent)
{
    return script_unsigned(card, "hbm_percent", percent);
}

int mxSmlGetApUsageToggle(int card, unsigned *on)
{
    return script_unsigned(card, "ap_toggle", on);
}

int mxSmlGetMmaUsageToggle(int card, unsigned *on)
{
    return script_unsigned(card, "mma_toggle", on);
}

int mxSmlGetXcoreApUsage(int card, unsigned *usage, unsigned *size, unsigned *dpcs)
{
    struct line line;
    int status = script_line(card, "aps", &line);
    if (status || *size < (unsigned)line.count || *dpcs < 8)
        return status ? status : 10;
    for (*size = 0; *size < (unsigned)line.count; ++*size)
        usage[*size] = (unsigned)word(&line, (int)*size);
    *dpcs = 8;
    return 0;
}

/* The words are each link's bytes of requests. */
int mxSmlGetMetaXLinkTrafficStat(int card, unsigned type, unsigned *size, void *links)
{
    struct line line;
    int status = script_line(card, type == 0 ? "input" : type == 1 ? "target" : "other", &line);
    if (status || *size < 7)
        return status ? status : 10;
    *size = 7;
    for (size_t link = 0; link < 7; link++) {
        put64(links, 16 * link, word(&line, (int)link));
        put64(links, 16 * link + 8, 3 * word(&line, (int)link));
    }
    return 0;
}

/* The words are used and total. */
int mxSmlGetSgpuMemory(int card, unsigned sgpu, void *memory)
{
    struct line line;
    int status = script_line(card, part_key(sgpu, "sgpu_bytes"), &line);
    put64(memory, 0, word(&line, 1));
    put64(memory, 8, word(&line, 0));
    put64(memory, 16, word(&line, 1) - word(&line, 0));
    return status;
}

int mxSmlGetSgpuUsage(int card, unsigned sgpu, int *usage)
{
    return script_int(card, part_key(sgpu, "sgpu_usage"), usage);
}

int mxSmlGetDeviceDieCount(int card, unsigned *count)
{
    return script_unsigned(card, "dies", count);
}

int mxSmlGetDieMemoryInfo(int card, unsigned die, void *info)
{
    return give_memory(card, part_key(die, "kibibytes"), info);
}

int mxSmlGetDieIpUsage(int card, unsigned die, unsigned ip, int *usage)
{
    return script_int(card, part_key(die, ip == 4 ? "xcore" : "other"), usage);
}

int mxSmlGetDieTemperatureInfo(int card, unsigned die, unsigned sensor, int *temperature)
{
    return script_int(card, part_key(die, sensor == 0 ? "centidegrees" : "other"), temperature);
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
