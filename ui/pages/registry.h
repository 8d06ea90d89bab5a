/* The list of tabs. */
#pragma once

#include "ui/state/page.h"

/* Each ends with NULL. The second, in hosts.c, is for the screen that lists several hosts. */
extern const struct page_ops *const tab_registry[], *const host_tab_registry[];
