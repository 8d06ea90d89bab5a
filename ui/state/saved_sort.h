/*
 * Remembers how the user has sorted the process list, and saves that when the screen closes.
 *
 * Pasted text can contain the keys that sort, and pasted text must write no file. A paste is told
 * from typing by its speed: a change is forgotten if it was made in, or just before, a burst of
 * text.
 */
#pragma once

#include "query/sort.h"
#include "ui/term/terminal.h"

struct ui;

struct saved_sort {
    struct sort_order latest,
        earlier; /* a change and the one before it; `field` is NULL for none */
    int64_t changed_ns;
    int64_t text_ns; /* when the last key came, if text can contain it; otherwise 0 */
    bool in_burst;
};

/* Call this before each input is handled, and the next one if that input has changed the order. */
void saved_sort_note_input(struct saved_sort *saved, struct input input);
void saved_sort_note_change(struct saved_sort *saved, struct sort_order order);
void saved_sort_write(struct ui *ui);
