#include "app/doctor/smi.h"

#include <math.h>

#include "util/parse.h"

#define MIB 0x1p20
#define MHZ 1e6
#define MOST_CELLS 24

/* One line of a table, split at its separators. Cells that the line lacks are empty. */
struct cells {
    char text[MOST_CELLS][SMI_TEXT_SIZE];
};

static struct cells split(const char *line, const char *separators)
{
    struct cells cells = {0};
    for (size_t i = 0; line && i < MOST_CELLS; i++) {
        char cell[SMI_TEXT_SIZE];
        size_t length = strcspn(line, separators);
        FORMAT(cells.text[i], "%s", trim(FORMAT(cell, "%.*s", (int)length, line)));
        line = line[length] && line[length] != '\n' ? line + length + 1 : NULL;
    }
    return cells;
}

/* NAN for such words as "N/A", "[Not Supported]" and "-". */
static double number_in(const char *text)
{
    double number;
    return *text >= '0' && *text <= '9' && scan_decimal(&text, &number) ? number : NAN;
}

/* Writes a PCI address as hwtop does. The tools use capitals, and NVIDIA a longer domain. */
static bool parse_bus_id(const char *text, char out[SMI_TEXT_SIZE])
{
    static const char ends[] = "::.";
    unsigned long parts[4];
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char *end;
        parts[i] = strtoul(text, &end, 16);
        if (end == text || *end != ends[i])
            return false;
        text = end + 1;
    }
    format_into(out, SMI_TEXT_SIZE, "%04lx:%02lx:%02lx.%lx", parts[0], parts[1], parts[2],
                parts[3]);
    return true;
}

static struct smi_card new_card(void)
{
    struct smi_card card = {.chips = 1};
    array_each(number, card.numbers)
        *number = NAN;
    return card;
}

/* Reads "826/65536" or "826 / 65536", in MiB. A total of 0 is memory that the card lacks. */
static bool scan_memory(const char **at, struct smi_card *card)
{
    uint64_t used, total;
    if (!scan_u64(at, &used) || !scan_literal(at, "/") || !scan_u64(at, &total))
        return false;
    if (total) {
        card->numbers[CARD_MEMORY_USED] = (double)used * MIB;
        card->numbers[CARD_MEMORY_TOTAL] = (double)total * MIB;
    }
    return true;
}

/* The fields that follow pci.bus_id: the name, the column, and the scale, which is 0 for text. */
#define NVIDIA_FIELDS(X)                                            \
    X("index", CARD_VENDOR_INDEX, 1)                                \
    X("uuid", CARD_UUID, 0)                                         \
    X("driver_version", CARD_DRIVER_VERSION, 0)                     \
    X("temperature.gpu", CARD_TEMPERATURE, 1)                       \
    X("temperature.memory", CARD_MEMORY_TEMPERATURE, 1)             \
    X("power.draw", CARD_POWER, 1)                                  \
    X("enforced.power.limit", CARD_POWER_LIMIT, 1)                  \
    X("memory.used", CARD_MEMORY_USED, MIB)                         \
    X("memory.total", CARD_MEMORY_TOTAL, MIB)                       \
    X("utilization.gpu", CARD_BUSY, 1)                              \
    X("clocks.sm", CARD_CLOCK, MHZ)                                 \
    X("clocks.mem", CARD_MEMORY_CLOCK, MHZ)                         \
    X("fan.speed", CARD_FAN_SHARE, 1)                               \
    X("pcie.link.gen.current", CARD_PCIE_GENERATION, 1)             \
    X("pcie.link.width.current", CARD_PCIE_WIDTH, 1)                \
    X("ecc.errors.corrected.volatile.total", CARD_ECC_CORRECTED, 1) \
    X("ecc.errors.uncorrected.volatile.total", CARD_ECC_UNCORRECTED, 1)
#define AS_QUERY(name, column, scale) "," name
#define AS_FIELD(name, column, scale) {column, scale},

static void parse_nvidia_smi(const char *output, smi_cards *cards)
{
    static const struct {
        int column;
        double scale;
    } fields[] = {NVIDIA_FIELDS(AS_FIELD)};
    for (const char *line = output; line; line = next_line(line)) {
        struct cells cells = split(line, ",\n");
        struct smi_card card = new_card();
        if (!parse_bus_id(cells.text[0], card.texts[CARD_BUS_ID]))
            continue;
        array_each(field, fields) {
            const char *cell = cells.text[1 + (field - fields)];
            if (field->scale != 0)
                card.numbers[field->column] = number_in(cell) * field->scale;
            else if (*cell != '[' && !equals(cell, "N/A"))
                FORMAT(card.texts[field->column], "%s", cell);
        }
        vector_push(cards, card);
    }
}

static void copy_word_after(const char *output, const char *label, char out[SMI_TEXT_SIZE])
{
    const char *at = strstr(output, label);
    if (at && scan_literal(&at, label) && scan_word(&at, out, SMI_TEXT_SIZE) &&
        isnan(number_in(out)))
        *out = '\0';
}

/* Reads "31C  44W", "57W / 350W" or "35C  P0". The second power is the cap. */
static void read_metax_sensors(const char *cell, struct smi_card *card)
{
    int power_column = CARD_POWER;
    for (char word[SMI_TEXT_SIZE]; scan_word(&cell, word, sizeof word);) {
        if (equals(word, "/"))
            power_column = CARD_POWER_LIMIT;
        else if (ends_with(word, "W"))
            card->numbers[power_column] = number_in(word);
        else if (ends_with(word, "C"))
            card->numbers[CARD_TEMPERATURE] = number_in(word);
    }
}

/*
 * A card has two lines. In the first, the bus id stands between the card's number and its
 * utilisation. Newer versions put one more cell, for the board, before these.
 */
static void parse_mx_smi(const char *output, smi_cards *cards)
{
    for (const char *line = output; line; line = next_line(line)) {
        struct cells first = split(line, "|\n"), second = split(next_line(line), "|\n");
        struct smi_card card = new_card();
        int bus = parse_bus_id(first.text[2], card.texts[CARD_BUS_ID]) ? 2 : 3;
        if (!parse_bus_id(first.text[bus], card.texts[CARD_BUS_ID]))
            continue;
        card.numbers[CARD_VENDOR_INDEX] = number_in(first.text[bus - 1]);
        card.numbers[CARD_BUSY] = number_in(first.text[bus + 1]);
        for (int i = 1; i < bus; i++)
            read_metax_sensors(second.text[i], &card);
        scan_memory(&(const char *){second.text[bus]}, &card);
        copy_word_after(output, "Kernel Mode Driver Version:", card.texts[CARD_DRIVER_VERSION]);
        vector_push(cards, card);
    }
}

static double scan_number_or_nan(const char **at)
{
    char word[SMI_TEXT_SIZE];
    return scan_word(at, word, sizeof word) ? number_in(word) : NAN;
}

static const char *state_of_health(const char *health)
{
    if (equals(health, "OK"))
        return card_state_name(STATE_AVAILABLE);
    if (equals(health, "Warning"))
        return card_state_name(STATE_WARNING);
    return equals(health, "Alarm") || equals(health, "Critical") ? card_state_name(STATE_FAULT)
                                                                 : "";
}

/* The chips of an Atlas 300I Duo have one address, so hwtop shows them as one card. */
static void add_chip(smi_cards *cards, const struct smi_card *chip)
{
    vector_each(card, cards) {
        if (!*chip->texts[CARD_BUS_ID] ||
            !equals(card->texts[CARD_BUS_ID], chip->texts[CARD_BUS_ID]))
            continue;
        double *sum = card->numbers;
        const double *more = chip->numbers;
        sum[CARD_MEMORY_USED] += more[CARD_MEMORY_USED];
        sum[CARD_MEMORY_TOTAL] += more[CARD_MEMORY_TOTAL];
        sum[CARD_TEMPERATURE] = fmax(sum[CARD_TEMPERATURE], more[CARD_TEMPERATURE]);
        sum[CARD_SM_ACTIVE] += (more[CARD_SM_ACTIVE] - sum[CARD_SM_ACTIVE]) / ++card->chips;
        if (equals(card->texts[CARD_STATE], card_state_name(STATE_AVAILABLE)) ||
            equals(chip->texts[CARD_STATE], card_state_name(STATE_FAULT)))
            FORMAT(card->texts[CARD_STATE], "%s", chip->texts[CARD_STATE]);
        return;
    }
    vector_push(cards, *chip);
}

/*
 * A chip has two lines: "number name | health | power temperature ..." and
 * "chip | bus id | AI cores, memory and perhaps HBM". The bus id is NA for a chip that is not on
 * PCI.
 */
static void parse_npu_smi(const char *output, smi_cards *cards)
{
    for (const char *line = output; line; line = next_line(line)) {
        struct cells first = split(line, "|\n"), second = split(next_line(line), "|\n");
        struct smi_card chip = new_card();
        if (!parse_bus_id(second.text[2], chip.texts[CARD_BUS_ID]) && !equals(second.text[2], "NA"))
            continue;
        const char *sensors = first.text[3], *use = second.text[3];
        FORMAT(chip.texts[CARD_STATE], "%s", state_of_health(first.text[2]));
        chip.numbers[CARD_VENDOR_INDEX] = number_in(first.text[1]);
        chip.numbers[CARD_POWER] = scan_number_or_nan(&sensors);
        chip.numbers[CARD_TEMPERATURE] = scan_number_or_nan(&sensors);
        chip.numbers[CARD_SM_ACTIVE] = scan_number_or_nan(&use);
        while (scan_memory(&use, &chip))
            continue;
        add_chip(cards, &chip);
    }
}

const struct smi_format *smi_format_of(const char *program)
{
    static const struct smi_format formats[] = {
        {"nvidia-smi",
         {"--query-gpu=pci.bus_id" NVIDIA_FIELDS(AS_QUERY), "--format=csv,noheader,nounits"},
         .parse = parse_nvidia_smi},
        {"mx-smi", {NULL}, "| Process:", parse_mx_smi},
        {"npu-smi", {"info"}, "| Process id", parse_npu_smi},
    };
    array_each(format, formats)
        if (equals(format->program, program))
            return format;
    return NULL;
}
