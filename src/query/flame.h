/* Stacks merged into a tree, as a flame graph draws them. */
#pragma once

#include "query/view.h"

#define KERNEL_MARK "_[k]" /* ends the name of a kernel frame, as other tools expect */

struct flame_node {
    const char *name; /* not ended by a NUL, and without the kernel's mark */
    int length, depth;
    bool in_kernel;
    size_t parent;
    uint64_t id;          /* the same for the same path, in any flame */
    uint64_t start, size; /* along the graph: samples, or microseconds */
};

struct folded_stack {
    char *path; /* "process;outermost;...;innermost" */
    uint64_t size;
};

/* A zeroed flame is empty; building again frees what it had. */
struct flame {
    VECTOR(struct folded_stack) stacks; /* in order, each path once */
    VECTOR(struct flame_node) nodes;    /* each before those that it calls; the first is the root */
    int depth;                          /* of the deepest */
    bool in_microseconds;               /* sizes are microseconds */
};

/* Whether its rows are stacks: `profile` and `offcpu`. */
bool relation_has_stacks(const struct relation *relation);
void flame_build(struct flame *flame, const struct view *view, const struct relation *relation);
void flame_free(struct flame *flame);

/* "412 samples" or "1.2s" */
const char *flame_amount(char out[NUMBER_SIZE], const struct flame *flame, uint64_t size);
