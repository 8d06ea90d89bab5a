/* Reads the output of the vendors' status tools: nvidia-smi, mx-smi and npu-smi. */
#pragma once

#include "backends/accelerator/columns.h"
#include "util/vector.h"

#define SMI_TEXT_SIZE 96

/* One card as a tool shows it. Both arrays are indexed by `enum card_column`. */
struct smi_card {
    double numbers[CARD_COLUMNS];            /* in the unit of the column's name; NAN if absent */
    char texts[CARD_COLUMNS][SMI_TEXT_SIZE]; /* empty if absent */
    int chips;
};

typedef VECTOR(struct smi_card) smi_cards;

struct smi_format {
    const char *program, *arguments[2];
    /* Each tool lists processes after the cards. That part is neither read nor kept. */
    const char *process_heading;
    void (*parse)(const char *output, smi_cards *cards);
};

/* NULL for a program whose output hwtop cannot read. */
const struct smi_format *smi_format_of(const char *program);
