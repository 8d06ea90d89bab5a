/* Stacks merged into a tree, as a flame graph draws them. */
#pragma once

#include "query/view.h"

#define KERNEL_MARK "_[k]" /* the suffix of a kernel frame's name, as other tools expect */

struct flame_node {
    const char *name; /* has `length` bytes and no NUL; excludes KERNEL_MARK */
    int length, depth;
    bool in_kernel;
    size_t parent;
    uint64_t id;          /* a hash of the path from the root, equal in every flame graph */
    uint64_t start, size; /* position and width, in samples or microseconds */
};

struct folded_stack {
    char *path; /* "process;outermost;...;innermost" */
    uint64_t size;
};

/* A zeroed flame is empty. Building it again frees its old contents. */
struct flame {
    VECTOR(struct folded_stack) stacks; /* sorted; each path appears once */
    VECTOR(struct flame_node) nodes;    /* the root first, and each caller before its callees */
    int depth;                          /* of the deepest node */
    bool in_microseconds;               /* sizes are times, not sample counts */
};

/* Whether the table's rows are stacks, as in `profile` and `offcpu`. */
bool relation_has_stacks(const struct relation *relation);
void flame_build(struct flame *flame, const struct view *view, const struct relation *relation);
void flame_free(struct flame *flame);

/* Formats a size, such as "412 samples" or "1.2s". */
const char *flame_amount(char out[NUMBER_SIZE], const struct flame *flame, uint64_t size);
