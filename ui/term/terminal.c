#include "ui/term/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "ui/term/crash_restore.h"
#include "util/clock.h"

#define ESCAPE_DELAY_MS 20
#define LARGEST_SIDE 2000

#define BRACKETED_PASTE_ON "\033[?2004h"
#define BRACKETED_PASTE_OFF "\033[?2004l"
#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"
#define KEY_PASTE_START 0x7000 /* above the codes that ncurses gives to a terminal's own keys */
#define STATUS_QUESTION "\033[5n"
#define STATUS_ANSWER "\033[0n"
#define KEY_STATUS_ANSWER (KEY_PASTE_START + 0x100)
#define STATUS_ANSWER_MS 100
/* After this long without input, assume that a paste has lost its end mark, and accept keys. */
#define LONGEST_PASTE_PAUSE (5 * SECOND)

static struct {
    SCREEN *screen;
    FILE *keyboard; /* NULL if there is none */
    struct canvas shown;
    VECTOR(cchar_t) line;
    attr_t attributes[2][STYLE_COUNT]; /* plain, and in a selected row */
    bool brackets_paste;               /* bracketed paste has been switched on */
    int64_t pasting_until_ns;
    size_t paste_end_matched;          /* characters of PASTE_END */
    VECTOR(struct input) mouse_inputs; /* not yet returned, the oldest last */
} terminal;

static void ignore(int number)
{
}

static const char *capability(const char *name)
{
    const char *string = tigetstr(name);
    return string && (intptr_t)string != -1 ? string : "";
}

/*
 * Even in nodelay mode, ncurses blocks in read after a mouse report that it does not understand. So
 * hwtop opens the terminal again, non-blocking, which leaves the shell's descriptor unchanged.
 */
static FILE *open_keyboard(void)
{
    const char *const paths[] = {ttyname(STDIN_FILENO), "/dev/tty"};
    array_each(path, paths) {
        int fd = *path ? open(*path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;
        if (fd >= 0)
            return fdopen(fd, "r");
    }
    return isatty(STDIN_FILENO) ? stdin : NULL;
}

/* Few terminfo entries list bracketed paste, but an ANSI terminal ignores a mode that it lacks. */
static bool uses_ansi(void)
{
    return starts_with(capability("cup"), "\033[");
}

static void bracket_paste(bool wanted)
{
    if (terminal.brackets_paste != wanted && uses_ansi()) {
        fputs(wanted ? BRACKETED_PASTE_ON : BRACKETED_PASTE_OFF, stdout);
        fflush(stdout);
    }
    terminal.brackets_paste = wanted;
}

static void leave_screen(void)
{
    if (isendwin())
        return;
    bracket_paste(false);
    terminal.pasting_until_ns = 0;
    /* If a `q` in pasted text ended hwtop, the rest of that text must not reach the shell. */
    flushinp();
    endwin();
}

bool terminal_open(struct buffer *problem)
{
    const char *type = getenv("TERM");
    terminal.keyboard = open_keyboard();
    /* With a handler in place, ncurses leaves the signal alone instead of discarding it. */
    signal(SIGTSTP, ignore);
    crash_restore_prepare();
    crash_restore_watch_output(true);

    /* A terminal that is missing from the terminfo database is almost surely xterm-compatible. */
    FILE *input = terminal.keyboard ? terminal.keyboard : stdin;
    terminal.screen = newterm(type, stdout, input);
    if (!terminal.screen)
        terminal.screen = newterm("xterm-256color", stdout, input);
    if (!terminal.screen || !*capability("cup")) {
        if (terminal.screen)
            endwin();
        crash_restore_watch_output(false);
        buffer_printf(problem, "cannot draw on a terminal of type '%s'", type ? type : "");
        return false;
    }
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    leaveok(stdscr, true);
    idcok(stdscr, false);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    mouseinterval(0);
    define_key(PASTE_START, KEY_PASTE_START);
    bracket_paste(true);
    if (has_colors() && start_color() == OK)
        use_default_colors();

    /* Ctrl-S would stop the output, and that would block the event loop. */
    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes) == 0) {
        modes.c_iflag &= ~(tcflag_t)IXON;
        tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
        def_prog_mode();
    }
    crash_restore_arm((const char *[]){
        *capability("kmous") ? "\033[?1006;1000l" : "", uses_ansi() ? BRACKETED_PASTE_OFF : "",
        capability("sgr0"), capability("cnorm"), capability("rmkx"), capability("rmcup"), NULL});
    return true;
}

/*
 * Such an ssh reads the keyboard too, until it has sent something to the closed input of the remote
 * hwtop. So it is left the terminal's answer to a question, and the user's first key is not lost.
 * With VMIN at 0, it cannot block in read after hwtop has taken a key from it.
 */
void terminal_outwait_ssh(void)
{
    struct termios modes;
    if (isatty(STDIN_FILENO) || tcgetattr(STDOUT_FILENO, &modes) < 0)
        return;
    modes.c_cc[VMIN] = 0;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    def_prog_mode();
    if (!uses_ansi())
        return;
    define_key(STATUS_ANSWER, KEY_STATUS_ANSWER);
    fputs(STATUS_QUESTION, stdout);
    fflush(stdout);
    poll(NULL, 0, STATUS_ANSWER_MS);
}

void terminal_close(void)
{
    crash_restore_watch_output(true);
    leave_screen();
    delscreen(terminal.screen);
    crash_restore_watch_output(false);
    crash_restore_disarm();
    if (terminal.keyboard && terminal.keyboard != stdin)
        fclose(terminal.keyboard);
    canvas_free(&terminal.shown);
    vector_free(&terminal.line);
    vector_free(&terminal.mouse_inputs);
}

void terminal_resync(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(MIN(size.ws_row, LARGEST_SIDE), MIN(size.ws_col, LARGEST_SIDE));
    if (!isendwin())
        reset_prog_mode();
    clearok(curscr, true);
    terminal.shown.width = 0;
}

void terminal_suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    leave_screen();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    signal(SIGTSTP, ignore);
    terminal_resync();
}

static attr_t attributes_of(struct look look)
{
    bool lost_grey = look.foreground.kind != COLOR_OF_TERMINAL && has_colors() &&
                     color_for_terminal(look.foreground, COLORS) < 0;
    bool lost_background = look.background.kind != COLOR_OF_TERMINAL &&
                           color_for_terminal(look.background, has_colors() ? COLORS : 0) < 0;
    return (look.attributes & LOOK_BOLD ? A_BOLD : 0) |
           (look.attributes & LOOK_DIM || lost_grey ? A_DIM : 0) |
           (look.attributes & LOOK_UNDERLINE ? A_UNDERLINE : 0) |
           (look.attributes & LOOK_REVERSE || lost_background ? A_REVERSE : 0);
}

static int pair_of(bool selected, int style)
{
    return 1 + style + (selected ? STYLE_COUNT : 0);
}

/* If the selection's style has only a background, a selected cell keeps its own text colour. */
static struct look look_of(const struct theme *theme, bool selected, int style)
{
    struct look look = theme->looks[style], selection = theme->looks[STYLE_SELECTED];
    bool tints = selection.foreground.kind == COLOR_OF_TERMINAL &&
                 selection.background.kind != COLOR_OF_TERMINAL && COLORS >= 256;
    if (selected && !tints)
        return selection;
    if (selected)
        look.background = selection.background;
    if (look.foreground.kind == COLOR_OF_TERMINAL)
        look.foreground = theme->looks[STYLE_TEXT].foreground;
    if (look.background.kind == COLOR_OF_TERMINAL)
        look.background = theme->looks[STYLE_TEXT].background;
    return look;
}

void terminal_use_theme(const struct theme *theme)
{
    for (int selected = 0; selected < 2; selected++) {
        for (int style = 0; style < STYLE_COUNT; style++) {
            struct look look = look_of(theme, selected, style);
            terminal.attributes[selected][style] = attributes_of(look);
            if (has_colors())
                init_extended_pair(pair_of(selected, style),
                                   color_for_terminal(look.foreground, COLORS),
                                   color_for_terminal(look.background, COLORS));
        }
    }
    terminal.shown.width = 0;
}

void terminal_use_mouse(bool wanted)
{
    /* With a click in the mask, ncurses would merge a press and a release that come together. */
    mmask_t clicks = BUTTON1_CLICKED | BUTTON1_DOUBLE_CLICKED | BUTTON1_TRIPLE_CLICKED;
    mousemask(wanted ? ALL_MOUSE_EVENTS & ~clicks : 0, NULL);
}

void terminal_size(int *width, int *height)
{
    getmaxyx(stdscr, *height, *width);
}

static bool same_cell(const struct screen_cell *a, const struct screen_cell *b)
{
    return a->code == b->code && a->mark == b->mark && a->style == b->style && a->bold == b->bold &&
           a->selected == b->selected && a->reversed == b->reversed;
}

static void show_cells(const struct screen_cell *cells, int y, int first, int end)
{
    int count = 0;
    bool colored = has_colors();
    vector_reserve(&terminal.line, (size_t)(end - first));
    for (const struct screen_cell *cell = cells + first; cell < cells + end; cell++) {
        if (cell->code == RIGHT_HALF)
            continue;
        setcchar(&terminal.line.items[count++],
                 (wchar_t[]){(wchar_t)cell->code, (wchar_t)cell->mark, 0},
                 terminal.attributes[cell->selected][cell->style] | (cell->bold ? A_BOLD : 0) |
                     (cell->reversed ? A_REVERSE : 0),
                 (short)(colored ? pair_of(cell->selected, cell->style) : 0), NULL);
    }
    mvadd_wchnstr(y, first, terminal.line.items, count);
}

void terminal_show(const struct canvas *canvas)
{
    /* If the other end has stopped reading, skip the frame rather than block. */
    if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, 0) <= 0)
        return;
    bool draws_all =
        terminal.shown.width != canvas->width || terminal.shown.height != canvas->height;
    for (int y = 0; y < canvas->height; y++) {
        const struct screen_cell *cells = canvas->cells.items + (ptrdiff_t)y * canvas->width;
        int first = 0, end = canvas->width;
        if (!draws_all) {
            const struct screen_cell *shown =
                terminal.shown.cells.items + (ptrdiff_t)y * canvas->width;
            while (first < end && same_cell(&cells[first], &shown[first]))
                first++;
            while (end > first && same_cell(&cells[end - 1], &shown[end - 1]))
                end--;
        }
        if (first < end)
            show_cells(cells, y, first - (cells[first].code == RIGHT_HALF), end);
    }
    refresh();
    bracket_paste(true); /* again, after Ctrl-Z */
    vector_copy(&terminal.shown.cells, &canvas->cells);
    terminal.shown.width = canvas->width;
    terminal.shown.height = canvas->height;
}

int terminal_fd(void)
{
    return terminal.keyboard ? fileno(terminal.keyboard) : -1;
}

/* One KEY_MOUSE stands for all the reports that came together. getmouse gives the newest first. */
static void collect_mouse_inputs(void)
{
    for (MEVENT event; getmouse(&event) == OK;) {
        int key = event.bstate & BUTTON1_PRESSED   ? INPUT_CLICK
                  : event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP
                  : event.bstate & BUTTON5_PRESSED ? INPUT_WHEEL_DOWN
                                                   : 0;
        vector_push(&terminal.mouse_inputs, (struct input){key, event.x, event.y});
    }
}

static struct input special_input(int code)
{
    static const int keys[][2] = {
        {KEY_UP, INPUT_UP},
        {KEY_DOWN, INPUT_DOWN},
        {KEY_LEFT, INPUT_LEFT},
        {KEY_RIGHT, INPUT_RIGHT},
        {KEY_PPAGE, INPUT_PAGE_UP},
        {KEY_NPAGE, INPUT_PAGE_DOWN},
        {KEY_HOME, INPUT_HOME},
        {KEY_END, INPUT_END},
        {KEY_IC, INPUT_INSERT},
        {KEY_DC, INPUT_DELETE},
        {KEY_BTAB, INPUT_BACK_TAB},
        {KEY_ENTER, INPUT_ENTER},
        {KEY_BACKSPACE, INPUT_BACKSPACE},
    };
    if (code == KEY_MOUSE)
        collect_mouse_inputs();
    if (code == KEY_PASTE_START) {
        terminal.pasting_until_ns = monotonic_ns() + LONGEST_PASTE_PAUSE;
        terminal.paste_end_matched = 0;
    }
    array_each(key, keys)
        if ((*key)[0] == code)
            return (struct input){(*key)[1]};
    return (struct input){code > KEY_F0 && code <= KEY_F(12) ? INPUT_F(code - KEY_F0) : 0};
}

/* The end mark is matched here, because ncurses misses a sequence that a slow link has split. */
static struct input pasted_input(int kind, wint_t code)
{
    size_t *matched = &terminal.paste_end_matched;
    terminal.pasting_until_ns = monotonic_ns() + LONGEST_PASTE_PAUSE;
    if (kind == KEY_CODE_YES) {
        if (code == KEY_MOUSE)
            collect_mouse_inputs();
        terminal.mouse_inputs.count = 0;
        return (struct input){0};
    }
    *matched = code == (wint_t)PASTE_END[*matched] ? *matched + 1 : code == INPUT_ESCAPE;
    if (*matched == strlen(PASTE_END))
        terminal.pasting_until_ns = 0;
    return (struct input){*matched ? 0 : (int)code, .pasted = true};
}

bool terminal_read(struct input *input)
{
    if (terminal.mouse_inputs.count) {
        *input = terminal.mouse_inputs.items[--terminal.mouse_inputs.count];
        return true;
    }
    wint_t code;
    int kind = get_wch(&code);
    if (kind == ERR) {
        /*
         * If poll reports input but none is there, the terminal has closed. Polling again would
         * spin.
         */
        int waiting = 0;
        bool closed = poll(&(struct pollfd){terminal_fd(), POLLIN, 0}, 1, 0) > 0 &&
                      (ioctl(terminal_fd(), FIONREAD, &waiting) < 0 || waiting == 0);
        *input = (struct input){INPUT_CLOSED};
        return closed;
    }
    if (monotonic_ns() < terminal.pasting_until_ns)
        *input = pasted_input(kind, code);
    else if (kind == KEY_CODE_YES)
        *input = special_input((int)code);
    else
        *input = (struct input){code == '\r'   ? INPUT_ENTER
                                : code == '\b' ? INPUT_BACKSPACE
                                               : (int)code};
    return true;
}
