/* The key maps that --keys names, as changes to the default keys. */
#include <strings.h>

#include "ui/term/rebinding.h"

static const struct rebinding unchanged[] = {{NULL}};

static const struct rebinding htop[] = {
    /* htop's own keys, for each of its functions that hwtop has. */
    {"move-up", "Up, Ctrl-P"},
    {"move-down", "Down, Ctrl-N"},
    {"move-left", "Left, Ctrl-B"},
    {"move-right", "Right, Ctrl-F"},
    {"search", "F3, /"},
    {"search-pid", "0, 1, 2, 3, 4, 5, 6, 7, 8, 9"},
    {"filter", "F4, \\"},
    {"view-tree", "F5, t"},
    {"sort-menu", "F6, >, ., <, Comma"},
    {"sort-pid", "N"},
    {"fold-all", "*"},
    {"tag", "Space"},
    {"tag-subtree", "c"},
    {"untag-all", "U"},
    {"signal", "F9, k"},
    {"nice-lower", "F7, ]"},
    {"nice-raise", "F8, ["},
    {"io-priority", "i"},
    {"open", "Enter, w"},
    {"open-files", "l"},
    {"trace", "s"},
    {"pause", "Z"},
    {"setup", "F2, S, C"},
    {"help", "F1, h, ?"},
    {"quit", "F10, q"},

    /* hwtop's other actions move to keys that htop does not use. */
    {"go-to-tab", "none"},
    {"sort-previous", "none"},
    {"sort-next", "none"},
    {"search-next", "Ctrl-G"},
    {"choose-container", "y"},
    {"open-container", "o"},
    {"view-programs", "G"},
    {"view-users", "V"},
    {"tag-menu", "@"},
    {"zoom-in", "X"},
    {"rewind", "("},
    {"step-back", "("},
    {"step-forward", ")"},
    {"minute-back", "Ctrl-R"},
    {"minute-forward", "Ctrl-T"},
    {"go-live", "E"},
    {"previous-event", "J"},
    {"mark", "B"},
    {"write-rewind", "W"},
    {NULL},
};

static const struct rebinding vi[] = {
    {"move-up", "Up, k"},
    {"move-down", "Down, j"},
    {"move-left", "Left, h"},
    {"move-right", "Right, l"},
    {"page-up", "PgUp, Ctrl-B, Ctrl-U"},
    {"page-down", "PgDn, Ctrl-F, Ctrl-D"},
    {"first-row", "Home, g"},
    {"last-row", "End, G"},
    {"search-next", "n, F3"},
    {"search-previous", "N"},

    /* The actions that had those keys. */
    {"signal", "F9, Ctrl-K"},
    {"job", "J"},
    {"help", "?, F1"},
    {"go-live", "$"},
    {"go-to-time", ":"},
    {"tab-menu", "Ctrl-T"},
    {"next-event", ")"},
    {"previous-event", "("},
    {NULL},
};

const struct rebinding *named_keymap(const char *name)
{
    return strcasecmp(name, "default") == 0                              ? unchanged
           : strcasecmp(name, "htop") == 0                               ? htop
           : strcasecmp(name, "vi") == 0 || strcasecmp(name, "vim") == 0 ? vi
                                                                         : NULL;
}
