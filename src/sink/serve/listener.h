/* The socket that --serve names. */
#pragma once

#include "util/buffer.h"

/* Listens on "[ADDRESS:]PORT" and adds the URL that leads there, or complains: an exit status. */
int listen_on(const char *typed, int *fd, struct buffer *url);
