/* What a widget draws on: the cells, and the areas that can be clicked. */
#pragma once

#include "model/schema.h"
#include "ui/term/keymap.h"

struct list;

enum hotspot_kind {
    HOT_NOTHING,   /* only covers what is below it */
    HOT_ACTION,    /* runs `command` */
    HOT_LIST,      /* focuses `list` */
    HOT_HEADER,    /* sorts `list` by `field` */
    HOT_ROW,       /* `line` is a line of `list` */
    HOT_MENU_ITEM, /* `line` is an item of the open menu */
    HOT_TIME,      /* `line` is a column of the timeline */
    HOT_FRAME      /* `line` is a frame of the flame graph or of the stacks of `list` */
};

/* An area that can be clicked. Where two overlap, the one that was added later wins. */
struct hotspot {
    struct rect rect;
    enum hotspot_kind kind;
    struct list *list;
    const struct field *field;
    size_t line;
    struct command command;
};

typedef VECTOR(struct hotspot) hotspot_vector;

struct surface {
    struct canvas *canvas;
    hotspot_vector *hotspots;
    const struct keymap *keymap; /* for hints that name a key */
};

static inline void add_hotspot(const struct surface *surface, struct hotspot hotspot)
{
    vector_push(surface->hotspots, hotspot);
}
