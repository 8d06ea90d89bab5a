/*
 * What a stand-in library says comes from the folder $HWTOP_STANDIN, at each call: a file for each
 * card, named by its number, and one named "library". A line is a key and its words. A key that is
 * missing is unsupported. In place of its words a key may have "hang", "crash" or "error CODE".
 * Each call about a card is noted in the file "calls", if that exists.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LIBRARY (-1)
#define MOST_WORDS 320

struct line {
    int count;
    char *words[MOST_WORDS];
    char text[4096];
};

/* The status for a key that is missing, which each stand-in defines. */
extern const int unsupported;

/* Each returns 0, or the status that the call is to give. */
int script_line(int card, const char *key, struct line *line);
int script_text(int card, const char *key, char *out, size_t size);
int script_unsigned(int card, const char *key, unsigned *out);
int script_int(int card, const char *key, int *out);

/* 0 if there is no such word; "-1" gives all ones. */
unsigned long long word(const struct line *line, int at);
int script_cards(void);

static inline void put32(void *record, size_t offset, unsigned long long value)
{
    memcpy((char *)record + offset, &(uint32_t){(uint32_t)value}, 4);
}

static inline void put64(void *record, size_t offset, unsigned long long value)
{
    memcpy((char *)record + offset, &value, 8);
}
