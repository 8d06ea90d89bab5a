/* The findings of many samples, each once, with its start and end. */
#pragma once

#include "model/snapshot.h"

#define CASEBOOK_LIMIT 1000

/* The least rank of a finding of the sample shown. That of the others is their time in ms. */
#define RANK_OF_CURRENT (INT64_C(1) << 50)

struct case_entry {
    struct key key;
    uint64_t position;
    struct row *row;
    int64_t end_ns; /* 0 until its end has been seen */
};

struct casebook {
    VECTOR(struct case_entry) entries; /* by key */
};

/* Takes in the findings that appeared or ended in a sample; samples may come in any order. */
void casebook_add(struct casebook *casebook, uint64_t position, const struct snapshot *snapshot);
/* As the `findings` table: those of the sample shown first, and then the rest, the newest first. */
struct table *casebook_table(const struct casebook *casebook, const struct snapshot *shown);
/* Where a finding appeared, or failing that where it ended. */
uint64_t casebook_position(const struct casebook *casebook, struct key key);
void casebook_free(struct casebook *casebook);
