/* The list of tabs. */
#pragma once

#include "ui/state/page.h"

/* Ends with NULL. */
extern const struct page_ops *const tab_registry[];
