#include "source/ssh/failure.h"

#include <sys/wait.h>

#include "util/parse.h"
#include "util/unicode.h"
#include "util/units.h"

#define SSH_ERROR 255 /* ssh's own exit status; any other is the remote command's */
#define NOT_EXECUTABLE 126
#define NOT_FOUND 127
#define QUOTE_SIZE 200
#define COMMAND_SETTING "'command' under [hosts] in the settings"
#define SUDO_REFUSES                                                                         \
    "sudo there wants a password; a NOPASSWD line in sudoers must allow hwtop with all its " \
    "options, also filters such as --name"

/* What ssh, sudo and hwtop print. None of them translates these words, except sudo. */
static const struct known_error {
    const char *words, *sentence;
    enum reason_code code;
    enum {
        NO_FIX,
        LOG_IN_ONCE,
        COPY_KEY
    } fix;
} known_errors[] = {
    {"HOST IDENTIFICATION HAS CHANGED",
     "the host's key has changed; ask its administrator why before you accept the new one",
     REASON_DENIED, LOG_IN_ONCE},
    {"Host key verification failed",
     "ssh does not know the host's key, and cannot ask here; log in once to accept it",
     REASON_DENIED, LOG_IN_ONCE},
    {"Permission denied (",
     "the login was refused, and ssh cannot ask for a password here; use a key, in ssh-agent if it "
     "has a passphrase",
     REASON_DENIED, COPY_KEY},
    {"Too many authentication failures",
     "the host refused each key that ssh tried; name the right one with IdentityFile and "
     "IdentitiesOnly in ~/.ssh/config",
     REASON_DENIED},
    {"Cannot execute command-line and remote command",
     "~/.ssh/config has a RemoteCommand for this host; use --ssh 'ssh -o RemoteCommand=none'",
     REASON_DISABLED},
    {"sudo: a password is required", SUDO_REFUSES, REASON_DENIED},
    {"sudo: a terminal is required", SUDO_REFUSES, REASON_DENIED},
    {"unknown option '--requests'",
     "hwtop there is too old for --hosts; install this release on it", REASON_UNSUPPORTED},
};

/* One line of foreign text, without anything that a terminal would act on. */
static const char *safe_line(char out[QUOTE_SIZE], const char *line)
{
    char raw[QUOTE_SIZE];
    struct buffer safe = {0};
    buffer_clear(&safe);
    line += strspn(line, " \t\r\n");
    add_displayable(&safe, trim(FORMAT(raw, "%.*s", (int)strcspn(line, "\r\n"), line)), false);
    format_into(out, QUOTE_SIZE, "%s", safe.bytes);
    buffer_free(&safe);
    return out;
}

/*
 * A banner comes first, and the cause last. After a jump host's message, ssh adds lines that say
 * only that the connection has closed.
 */
static const char *last_message(char out[QUOTE_SIZE], const char *errors)
{
    const char *found = "";
    for (const char *line = errors; line; line = next_line(line)) {
        bool is_vague = starts_with(line, "kex_exchange_identification: Connection closed") ||
                        starts_with(line, "Connection closed by UNKNOWN") ||
                        starts_with(line, "stdio forwarding failed");
        if (*line && !strchr("\r\n", *line) && !starts_with(line, "Warning: Permanently added") &&
            !(is_vague && *found))
            found = line;
    }
    if (starts_with(found, "ssh: ") || starts_with(found, "hwtop: "))
        found = strchr(found, ' ');
    return safe_line(out, found);
}

static bool explain_stream(const struct ssh_failure *failure, struct reason *reason)
{
    const struct stream_reader *reader = failure->reader;
    char quote[QUOTE_SIZE];
    if (reader->status == STREAM_NEWER)
        reason_set(reason, REASON_UNSUPPORTED,
                   "hwtop there writes format version %u, and this one knows only version %d; "
                   "install its release here",
                   reader->version, LOG_VERSION);
    else if (reader->status == STREAM_FOREIGN)
        reason_set(reason, REASON_UNREADABLE,
                   "the host sends text and no samples ('%s'); make its shell's start-up files "
                   "print nothing without a terminal",
                   safe_line(quote, reader->greeting));
    else if (reader->status == STREAM_ALTERED)
        reason_set(reason, REASON_UNREADABLE,
                   "a terminal on the way changes the samples; take -t out of the ssh command");
    else if (reader->exceeded_limits)
        reason_set(reason, REASON_LIMIT, "the host sent a sample that is too large to show");
    else if (reader->lost_bytes && reader->status == STREAM_OPEN)
        reason_set(reason, REASON_UNREADABLE,
                   "the samples arrive damaged; check that nothing in the shell's start-up files "
                   "there goes on printing");
    else if (failure->was_noisy)
        reason_set(reason, REASON_LIMIT, "the host prints errors without end: %s",
                   last_message(quote, failure->errors));
    return reason->code != REASON_NONE;
}

static void explain_silence(const struct ssh_failure *failure, struct reason *reason)
{
    const struct stream_reader *reader = failure->reader;
    char time[NUMBER_SIZE], quote[QUOTE_SIZE];
    format_exact(time, to_seconds(failure->silence_ns), 0);
    if (reader->has_header)
        reason_set(reason, REASON_TIMED_OUT,
                   "no sample came for %s s; the link is cut, or the host is stuck", time);
    else if (reader->greeting_size)
        reason_set(reason, REASON_TIMED_OUT,
                   "the shell there printed '%s', and did not start hwtop in %s s",
                   safe_line(quote, reader->greeting), time);
    else
        reason_set(reason, REASON_TIMED_OUT, "no answer in %s s", time);
    reason_set_fix(reason, "%s -v %s true", failure->ssh, failure->host);
}

static bool explain_known_error(const struct ssh_failure *failure, struct reason *reason)
{
    array_each(known, known_errors) {
        if (!strstr(failure->errors, known->words))
            continue;
        reason_set(reason, known->code, "%s", known->sentence);
        if (known->fix == LOG_IN_ONCE)
            reason_set_fix(reason, "%s %s true", failure->ssh, failure->host);
        else if (known->fix == COPY_KEY)
            reason_set_fix(reason, "ssh-copy-id %s", failure->host);
        return true;
    }
    return false;
}

static void explain_exit(const struct ssh_failure *failure, struct reason *reason)
{
    const struct stream_reader *reader = failure->reader;
    char message[QUOTE_SIZE], greeting[QUOTE_SIZE];
    int status = WIFEXITED(failure->status) ? WEXITSTATUS(failure->status) : SSH_ERROR;
    last_message(message, failure->errors);
    if (!reader->has_header && (status == NOT_FOUND || strcasestr(message, "command not found"))) {
        reason_set(
            reason, REASON_NOT_INSTALLED,
            "hwtop does not start there (%s); install it, or give its path as " COMMAND_SETTING,
            *message ? message : "not found");
    } else if (!reader->has_header && status == NOT_EXECUTABLE) {
        reason_set(reason, REASON_NOT_INSTALLED,
                   "hwtop cannot run there (%s); install a build for that machine", message);
    } else if (*message) {
        reason_set(reason, REASON_UNREADABLE, "%s", message);
        if (status == SSH_ERROR)
            reason_set_fix(reason, "%s -v %s true", failure->ssh, failure->host);
    } else if (reader->has_header) {
        reason_set(reason, REASON_UNREADABLE, "hwtop there %s",
                   status ? "was killed, or the connection broke" : "has ended");
    } else if (reader->greeting_size) {
        reason_set(reason, REASON_UNREADABLE, "the host printed '%s', and did not start hwtop",
                   safe_line(greeting, reader->greeting));
    } else {
        reason_set(reason, REASON_UNREADABLE, "the command ended with status %d, and said nothing",
                   status);
        reason_set_fix(reason, "%s %s hwtop --version", failure->ssh, failure->host);
    }
}

void explain_ssh_failure(const struct ssh_failure *failure, struct reason *reason)
{
    *reason = (struct reason){0};
    if (explain_stream(failure, reason))
        return;
    if (failure->silence_ns)
        explain_silence(failure, reason);
    else if (failure->reader->has_header || !explain_known_error(failure, reason))
        explain_exit(failure, reason);
}
