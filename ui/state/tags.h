/*
 * The tagged processes, and the processes that a row stands for. A process is stored as its pid
 * with its start time, so a process that reuses the pid is never tagged.
 */
#pragma once

#include "ui/state/page.h"

/* Every key_vector here is sorted, and has no key twice. */
bool keys_have(const key_vector *keys, struct key key);
void keys_add_all(key_vector *keys, const key_vector *more);
void keys_remove_all(key_vector *keys, const key_vector *unwanted);

/* Removes the tags of the processes that are not in the live sample. */
void tags_drop_ended(struct ui *ui);

/*
 * The functions below add processes to `found`. They add only processes that the command line's
 * filter keeps, inside the opened container if there is one. They leave out init, kernel threads,
 * zombies and hwtop itself, which can only be chosen by their own rows.
 */

/* Whether each row of the list stands for many processes: a program, user, cgroup or card. */
bool lists_sets(const struct list *list);
/* Adds the one process of a line, or its many processes. */
void find_in_line(struct ui *ui, const struct list *list, size_t line, key_vector *found);
void find_in_list(struct ui *ui, const struct list *list, key_vector *found);
/* Adds the process and its descendants. */
void find_in_subtree(struct ui *ui, struct key root, key_vector *found);
/* Adds the ranks of the same launch and user as `member`, and their descendants. */
void find_in_job(struct ui *ui, struct row_pair member, key_vector *found);
/* Adds the launcher to what find_in_job has found, and returns it, if it runs only this job. */
struct row_pair add_launcher(struct ui *ui, struct row_pair member, key_vector *job);
void find_in_program(struct ui *ui, const char *title, key_vector *found);
void find_in_cgroup(struct ui *ui, const char *path, key_vector *found);
/* `card` is the id of the card's key. */
void find_holders(struct ui *ui, uint64_t card, key_vector *found);

/* Whether any process that the line stands for is tagged. */
bool line_has_tag(struct ui *ui, const struct list *list, size_t line);
bool pid_has_tag(const struct ui *ui, int pid);
