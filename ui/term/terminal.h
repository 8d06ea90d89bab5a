/* The terminal: the only part of hwtop that uses ncurses. */
#pragma once

#include "ui/term/canvas.h"
#include "util/buffer.h"

/* A character key is its Unicode code point. Other keys have numbers above all code points. */
enum input_key {
    INPUT_TAB = '\t',
    INPUT_ENTER = '\n',
    INPUT_ESCAPE = 0x1b,
    INPUT_BACKSPACE = 0x7f,
    INPUT_UP = 0x110000,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_INSERT,
    INPUT_DELETE,
    INPUT_BACK_TAB,
    INPUT_CLICK,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_CLOSED,
    INPUT_F0,
};

#define INPUT_F(n) (INPUT_F0 + (n))
#define INPUT_CONTROL(letter) ((letter)&0x1f)

struct input {
    int key;
    int x, y;    /* of the mouse */
    bool pasted; /* a character of a bracketed paste */
};

/* After this succeeds, a crash also restores the terminal. */
bool terminal_open(struct buffer *problem);
void terminal_close(void);
/* Call this after terminal_open if the standard input may come from an ssh that has no -n. */
void terminal_outwait_ssh(void);
/* For Ctrl-Z: restores the terminal, stops hwtop, and returns when hwtop is continued. */
void terminal_suspend(void);
/* Reads the size and redraws everything. Call this after a resize, or after foreign output. */
void terminal_resync(void);

void terminal_use_theme(const struct theme *theme);
void terminal_use_mouse(bool wanted);
void terminal_size(int *width, int *height);
void terminal_show(const struct canvas *canvas);

/* Keys come from this descriptor; -1 if there is no keyboard. */
int terminal_fd(void);
/* False when no more input is waiting. */
bool terminal_read(struct input *input);
