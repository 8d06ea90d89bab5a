/* The settings file: reading it at start, and saving one change at a time. */
#pragma once

#include "config/settings.h"
#include "model/schema.h"

/* "$XDG_CONFIG_HOME/hwtop", to be freed; NULL for a user without a home. */
char *config_directory(void);

/* Applies the defaults, the system-wide files, and then `path`. A missing file is not an error. */
void settings_load(struct settings *settings, const char *path, const struct schema *schema,
                   string_vector *warnings);
void settings_free(struct settings *settings);

/* Saves changes on a thread of its own, because a home folder can be slow or hang. */
struct saver;

struct saver *saver_new(const char *path);
void saver_set(struct saver *saver, const char *section, const char *key, const char *value);
/* This descriptor becomes readable when a change could not be saved. Then call saver_check(). */
int saver_fd(const struct saver *saver);
/* Fails if a change could not be saved since the last call. */
bool saver_check(struct saver *saver, struct buffer *problem);
/* Waits up to 3 seconds for changes that are not saved yet. */
void saver_free(struct saver *saver);
