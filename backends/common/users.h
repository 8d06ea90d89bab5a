/* User names on the machine being watched. */
#pragma once

#include "backends/backend.h"

struct user_name {
    uint64_t uid;
    struct text *name;
    int64_t asked_ns;
    bool answered;
};

struct users {
    VECTOR(struct user_name) names;
};

/* The user's name, or the uid in digits. `*is_final` is false until the name service answers. */
struct text *users_name(struct users *users, const struct sample_context *ctx, uint64_t uid,
                        bool *is_final);
void users_free(struct users *users);

bool user_home(const struct sample_context *ctx, uint64_t uid, char *home, size_t size);

/* Converts a user name or a number to a uid. It waits for the name service with no time limit. */
bool user_id(const struct sysroot *root, const char *name, int64_t *uid);
