/* The names that --hosts gives, in a list or in a file. */
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

#define HOST_LIMIT 128

/*
 * Adds the new names of a list such as "a,b,gpu[01-08]", or of the file in "@FILE". No name that it
 * accepts can be an option, or means anything to a shell.
 */
bool host_list_add(string_vector *names, const char *argument, struct buffer *problem);
