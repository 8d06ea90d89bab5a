/* Says why a connection has ended, and what would fix it. */
#pragma once

#include "log/stream_reader.h"
#include "model/reason.h"

struct ssh_failure {
    const char *ssh, *host;
    const struct stream_reader *reader;
    const char *errors; /* the end of the standard error, which is foreign text */
    int status;         /* of waitpid */
    int64_t silence_ns; /* if not 0, hwtop ended the connection after so long without a sample */
    bool was_noisy;     /* hwtop ended it because the standard error did not stop */
};

/* The code is REASON_DENIED for a refused login, which must not be tried again soon. */
void explain_ssh_failure(const struct ssh_failure *failure, struct reason *reason);
