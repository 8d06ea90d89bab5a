#include "backends/common/socket_names.h"

#include <arpa/inet.h>

#include "util/parse.h"

char *format_endpoint(char out[ENDPOINT_SIZE], int family, const uint32_t address[4], unsigned port)
{
    if (family == AF_INET6 && !address[0] && !address[1] && address[2] == htonl(0xffff)) {
        family = AF_INET;
        address += 3;
    }
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, address, host, sizeof host);
    return format_into(out, ENDPOINT_SIZE, family == AF_INET6 ? "[%s]:%u" : "%s:%u", host, port);
}

const char *tcp_state_name(unsigned state)
{
    static const char *const names[] = {
        "unknown",   "established", "syn-sent",   "syn-recv", "fin-wait-1", "fin-wait-2",
        "time-wait", "closed",      "close-wait", "last-ack", "listen",     "closing",
    };
    return names[state < COUNT_OF(names) ? state : 0];
}

bool socket_link_inode(const char *target, uint64_t *inode)
{
    return scan_literal(&target, "socket:[") && scan_u64(&target, inode);
}

/* "0100007F:1F90": the address as 32-bit words in host byte order, then the port. */
static unsigned parse_endpoint(const char *word, char out[ENDPOINT_SIZE])
{
    uint32_t address[4] = {0};
    size_t digits = strcspn(word, ":");
    for (size_t i = 0; i < MIN(digits / 8, COUNT_OF(address)); i++) {
        char part[9] = "";
        memcpy(part, word + 8 * i, 8);
        address[i] = (uint32_t)strtoul(part, NULL, 16);
    }
    unsigned port = word[digits] ? (unsigned)strtoul(word + digits + 1, NULL, 16) : 0;
    format_endpoint(out, digits > 8 ? AF_INET6 : AF_INET, address, port);
    return port;
}

static void parse_internet(struct socket_names *names, const char *line, const char *protocol)
{
    enum {
        LOCAL = 1,
        REMOTE,
        STATE,
        INODE = 9
    };
    char words[INODE][48], local[ENDPOINT_SIZE], remote[ENDPOINT_SIZE];
    struct socket_name name = {.protocol = protocol};
    array_each(word, words)
        if (!scan_word(&line, *word, sizeof *word))
            return;
    if (!scan_u64(&line, &name.inode) || !name.inode)
        return;
    parse_endpoint(words[LOCAL], local);
    name.addresses =
        parse_endpoint(words[REMOTE], remote) ? xformat("%s -> %s", local, remote) : xstrdup(local);
    if (equals(protocol, "tcp"))
        name.state = tcp_state_name((unsigned)strtoul(words[STATE], NULL, 16));
    vector_push(&names->all, name);
}

static void parse_unix(struct socket_names *names, const char *line, const char *protocol)
{
    enum {
        INODE = 6
    };
    char word[32];
    struct socket_name name = {.protocol = protocol};
    for (int i = 0; i < INODE; i++)
        scan_word(&line, word, sizeof word);
    if (!scan_u64(&line, &name.inode))
        return;
    if (*line == ' ')
        name.addresses = xformat("%.*s", (int)strcspn(line + 1, "\n"), line + 1);
    vector_push(&names->all, name);
}

static void load(struct socket_names *names, int directory)
{
    static const struct {
        const char *path, *protocol;
        void (*parse)(struct socket_names *names, const char *line, const char *protocol);
    } files[] = {
        {"net/tcp", "tcp", parse_internet}, {"net/tcp6", "tcp", parse_internet},
        {"net/udp", "udp", parse_internet}, {"net/udp6", "udp", parse_internet},
        {"net/unix", "unix", parse_unix},
    };
    struct buffer text = {0};
    array_each(file, files) {
        file_read_all(directory, file->path, &text, FILE_SIZE_LIMIT);
        for (const char *line = next_line(text.bytes); line; line = next_line(line))
            file->parse(names, line, file->protocol);
    }
    buffer_free(&text);
    vector_sort(&names->all, compare_u64s);
    names->loaded = true;
}

const struct socket_name *socket_name(struct socket_names *names, int process_directory,
                                      uint64_t inode)
{
    if (!names->loaded)
        load(names, process_directory);
    return vector_search(&names->all, &inode, compare_u64s);
}

void socket_names_free(struct socket_names *names)
{
    vector_each(name, &names->all)
        free(name->addresses);
    vector_free(&names->all);
}
