/*
 * A stand-in for DCMI. It writes by byte offset, so that it shares no type with the back end.
 * A card of the script is a chip here, whose "place" is its board's id and its number on that.
 */
#include <string.h>

#include "script.h"

#define FIRST_NEW_ID 40 /* of the calls that take one id */

const int unsupported = -8255;

static int card_at(int board, int chip)
{
    struct line line;
    int card = 0;
    while (script_line(card, "place", &line) == 0 &&
           ((int)word(&line, 0) != board || (int)word(&line, 1) != chip))
        card++;
    return card;
}

int dcmi_init(void)
{
    return script_int(LIBRARY, "init", &(int){0});
}

int dcmi_get_driver_version(char *version, unsigned length)
{
    return script_text(LIBRARY, "driver", version, length);
}

int dcmi_get_card_list(int *count, int *boards, int length)
{
    struct line line;
    *count = 0;
    for (int card = 0; *count < length && script_line(card, "place", &line) == 0; card++)
        if (word(&line, 1) == 0)
            boards[(*count)++] = (int)word(&line, 0);
    return 0;
}

int dcmi_get_device_id_in_card(int board, int *chips, int *mcu, int *cpu)
{
    for (*chips = 0; card_at(board, *chips) < script_cards();)
        ++*chips;
    *mcu = *chips;
    *cpu = -1;
    return *chips ? 0 : -8001;
}

int dcmi_get_device_logic_id(int *logical, int board, int chip)
{
    *logical = card_at(board, chip);
    return 0;
}

int dcmi_get_device_phyid_from_logicid(int logical, unsigned *physical)
{
    return script_unsigned(logical, "physical", physical);
}

int dcmi_mcu_get_power_info(int board, int *power)
{
    return script_int(card_at(board, 0), "board_deciwatts", power);
}

int dcmi_get_mcu_version(int board, char *version, int length)
{
    return script_text(card_at(board, 0), "mcu", version, (size_t)length);
}

static int give_chip(int card, char *info, size_t size)
{
    memset(info, 0, size);
    memcpy(info, "Ascend", sizeof "Ascend");
    return script_text(card, "name", info + 32, 32);
}

int dcmi_get_device_chip_info(int board, int chip, char *info)
{
    return give_chip(card_at(board, chip), info, 100);
}

/* The words are domain, bus, slot, function and the PCI device id. */
static int give_pci(int card, void *info)
{
    struct line line;
    int status = script_line(card, "address", &line);
    memset(info, 0x11, 64);
    put32(info, 8, word(&line, 4));
    for (size_t i = 0; i < 4; i++)
        put32(info, 16 + 4 * i, word(&line, (int)i));
    return status;
}

/* The words are used, total, degrees and the percentage of bandwidth. */
static int give_hbm(int card, void *info)
{
    struct line line;
    int status = script_line(card, "hbm", &line);
    memset(info, 0x11, 32);
    put64(info, 0, word(&line, 1));
    put64(info, 16, word(&line, 0));
    put32(info, 24, word(&line, 2));
    put32(info, 28, word(&line, 3));
    return status;
}

/* Like the real library, it ignores the buffer's size. The words are pid and bytes. */
static int give_processes(int card, char *list, int *count)
{
    struct line line;
    int status = script_line(card, "processes", &line);
    memset(list, 0x11, (size_t)64 * 16);
    for (*count = 0; *count < line.count / 2; ++*count, list += 16) {
        put32(list, 0, word(&line, 2 * *count));
        put64(list, 8, word(&line, 2 * *count + 1));
    }
    return status;
}

static int give_load(int card, int type, unsigned *percent)
{
    static const char *const keys[16] = {[2] = "ai_core", [12] = "vector", "overall", "cube"};
    return type < 16 && keys[type] ? script_unsigned(card, keys[type], percent) : -8001;
}

int dcmi_get_device_pcie_info_v2(int board, int chip, void *info)
{
    return give_pci(card_at(board, chip), info);
}

int dcmi_get_device_health(int board, int chip, unsigned *health)
{
    return script_unsigned(card_at(board, chip), "health", health);
}

int dcmi_get_device_temperature(int board, int chip, int *degrees)
{
    return script_int(card_at(board, chip), "degrees", degrees);
}

int dcmi_get_device_power_info(int board, int chip, int *power)
{
    return script_int(card_at(board, chip), "deciwatts", power);
}

int dcmi_get_device_utilization_rate(int board, int chip, int type, unsigned *percent)
{
    return give_load(card_at(board, chip), type, percent);
}

int dcmi_get_device_hbm_info(int board, int chip, void *info)
{
    return give_hbm(card_at(board, chip), info);
}

int dcmi_get_device_resource_info(int board, int chip, char *list, int *count)
{
    return give_processes(card_at(board, chip), list, count);
}

#ifndef OLD_LIBRARY

/* The words are available and total. */
int dcmi_get_device_memory_info_v3(int board, int chip, void *info)
{
    struct line line;
    int status = script_line(card_at(board, chip), "ddr", &line);
    memset(info, 0x11, 112);
    put64(info, 0, word(&line, 1));
    put64(info, 8, word(&line, 0));
    return status;
}

int dcmi_get_device_frequency(int board, int chip, int type, unsigned *megahertz)
{
    return script_unsigned(card_at(board, chip),
                           type == 7   ? "clock"
                           : type == 6 ? "hbm_clock"
                                       : "other",
                           megahertz);
}

int dcmi_get_device_fan_speed(int board, int chip, int fan, int *rpm)
{
    return script_int(card_at(board, chip), "rpm", rpm);
}

int dcmi_get_device_ecc_info(int board, int chip, int type, void *info)
{
    struct line line;
    int status = script_line(card_at(board, chip), type == 2 ? "hbm_ecc" : "other", &line);
    memset(info, 0x11, 36); /* the larger of the two published layouts */
    for (size_t i = 0; i < 7; i++)
        put32(info, 4 * i, word(&line, (int)i));
    return status;
}

/* The words are the bitmap of ports, and then each one's lanes. */
static int give_lanes(int card, void *info)
{
    struct line line;
    int status = script_line(card, "hccs", &line);
    for (size_t i = 0; i < 33; i++)
        put32(info, 4 * i, word(&line, (int)i));
    return status;
}

/* The words are each link's packets. */
static int give_packets(int card, void *info)
{
    struct line sent, received;
    int status = script_line(card, "tx_cnt", &sent);
    if (status)
        return status;
    script_line(card, "rx_cnt", &received);
    memset(info, 0x11, 1024);
    for (size_t i = 0; i < 16; i++) {
        put64(info, 8 * i, word(&sent, (int)i));
        put64(info, 128 + 8 * i, word(&received, (int)i));
    }
    return 0;
}

static int give_reduction_cause(int card, void *cause)
{
    struct line line;
    int status = script_line(card, "reduction", &line);
    put64(cause, 0, word(&line, 0));
    return status;
}

int dcmi_get_device_errorcode_v2(int board, int chip, int *count, unsigned *codes, unsigned room)
{
    struct line line;
    int status = script_line(card_at(board, chip), "codes", &line);
    for (*count = 0; *count < line.count && *count < (int)room; ++*count)
        codes[*count] = (unsigned)word(&line, *count);
    return status;
}

int dcmi_get_device_die_v2(int board, int chip, int type, void *id)
{
    struct line line;
    int status = script_line(card_at(board, chip), type == 1 ? "vdie" : "other", &line);
    for (size_t i = 0; i < 5; i++)
        put32(id, 4 * i, word(&line, (int)i));
    return status;
}

int dcmi_get_device_info(int board, int chip, int main, unsigned sub, void *out,
                         const unsigned *size)
{
    if (main == 16 && sub == 1 && *size == 132)
        return give_lanes(card_at(board, chip), out);
    if (main == 16 && sub == 5 && *size == 1024)
        return give_packets(card_at(board, chip), out);
    if (main == 8 && sub == 9 && *size == 8)
        return give_reduction_cause(card_at(board, chip), out);
    if (main != 8 || sub != 10 || *size != 36)
        return -8001;
    memset(out, 0, 36);
    return script_unsigned(card_at(board, chip), "rated", out);
}

int dcmiv2_init(void)
{
    return script_int(LIBRARY, "init_v2", &(int){0});
}

int dcmiv2_get_driver_version(char *version, unsigned length)
{
    return script_text(LIBRARY, "driver_v2", version, length);
}

int dcmiv2_get_device_list(int *ids, int *count, int length)
{
    for (*count = 0; *count < script_cards() && *count < length; ++*count)
        ids[*count] = FIRST_NEW_ID + *count;
    return 0;
}

int dcmiv2_get_device_chip_info(int id, char *info)
{
    return give_chip(id - FIRST_NEW_ID, info, 132);
}

int dcmiv2_get_device_pcie_info(int id, void *info)
{
    return give_pci(id - FIRST_NEW_ID, info);
}

int dcmiv2_get_device_temperature(int id, int *degrees)
{
    return script_int(id - FIRST_NEW_ID, "degrees", degrees);
}

int dcmiv2_get_device_power_info(int id, int *power)
{
    return script_int(id - FIRST_NEW_ID, "deciwatts", power);
}

int dcmiv2_get_device_utilization_rate(int id, int type, unsigned *percent)
{
    return give_load(id - FIRST_NEW_ID, type, percent);
}

int dcmiv2_get_device_hbm_info(int id, void *info)
{
    return give_hbm(id - FIRST_NEW_ID, info);
}

int dcmiv2_get_device_proc_mem_info(int id, char *list, int *count)
{
    return give_processes(id - FIRST_NEW_ID, list, count);
}

#endif
