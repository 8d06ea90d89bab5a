#include "backends/common/users.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>

#include "util/parse.h"

#define NAME_CACHE_TIME (300 * SECOND)

/* Finds a user by name, or by uid if `name` is NULL. Under --sysroot it reads etc/passwd there. */
static bool find_user(const char *prefix, const char *name, uid_t *uid, struct buffer *answer)
{
    char strings[16384];
    struct passwd entry, *found = NULL;
    if (*prefix) {
        char *path = xformat("%s/etc/passwd", prefix);
        FILE *file = fopen(path, "re");
        while (file && fgetpwent_r(file, &entry, strings, sizeof strings, &found) == 0 &&
               !(name ? equals(entry.pw_name, name) : entry.pw_uid == *uid))
            found = NULL;
        if (file)
            fclose(file);
        free(path);
    } else if (name) {
        getpwnam_r(name, &entry, strings, sizeof strings, &found);
    } else {
        getpwuid_r(*uid, &entry, strings, sizeof strings, &found);
    }
    if (found && answer) {
        buffer_add(answer, found->pw_name, strlen(found->pw_name) + 1);
        buffer_add_string(answer, found->pw_dir);
    }
    if (found)
        *uid = found->pw_uid;
    return found != NULL;
}

/*
 * A timed call. Its subject is "UID:PREFIX", and its answer is the user's name, a NUL, and the home
 * directory.
 */
static int fetch_name(const char *subject, struct buffer *name)
{
    uint64_t number;
    if (!scan_u64(&subject, &number) || !scan_literal(&subject, ":"))
        return -EINVAL;
    return find_user(subject, NULL, &(uid_t){(uid_t)number}, name) ? 0 : -ENOENT;
}

static int look_up(const struct sample_context *ctx, uint64_t uid, struct buffer *answer)
{
    char *subject = xformat("%lu:%s", (unsigned long)uid, ctx->root->prefix);
    int result = timed_call_run(ctx->timed_calls, fetch_name, subject, answer);
    free(subject);
    return result;
}

bool user_home(const struct sample_context *ctx, uint64_t uid, char *home, size_t size)
{
    struct buffer answer = {0};
    bool found = look_up(ctx, uid, &answer) == 0;
    if (found)
        format_into(home, size, "%s", answer.bytes + strlen(answer.bytes) + 1);
    buffer_free(&answer);
    return found;
}

static void refresh_name(struct user_name *user, const struct sample_context *ctx)
{
    struct buffer name = {0};
    char digits[24];
    int result = look_up(ctx, user->uid, &name);
    if (result == 0)
        text_assign(&user->name, name.bytes);
    else if (result != CALL_TIMED_OUT || !user->name)
        text_assign(&user->name, FORMAT(digits, "%lu", (unsigned long)user->uid));
    user->answered = result != CALL_TIMED_OUT;
    user->asked_ns = ctx->snapshot->time_ns;
    buffer_free(&name);
}

struct text *users_name(struct users *users, const struct sample_context *ctx, uint64_t uid,
                        bool *is_final)
{
    struct user_name *user = vector_search(&users->names, &uid, compare_u64s);
    if (!user) {
        vector_push(&users->names, (struct user_name){.uid = uid});
        vector_sort(&users->names, compare_u64s);
        user = vector_search(&users->names, &uid, compare_u64s);
    }
    if (ctx->snapshot->time_ns - user->asked_ns > (user->answered ? NAME_CACHE_TIME : 0))
        refresh_name(user, ctx);
    *is_final = user->answered;
    return user->name;
}

void users_free(struct users *users)
{
    vector_each(user, &users->names)
        text_unref(user->name);
    vector_free(&users->names);
}

bool user_id(const struct sysroot *root, const char *name, int64_t *uid)
{
    uid_t found = 0;
    if (!find_user(root->prefix, name, &found, NULL))
        return parse_integer(name, 0, UINT32_MAX, uid);
    *uid = found;
    return true;
}
