#include "collect/services/sockets.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define FILES_MAX 4096

struct end {
    uint32_t words[4]; /* An IPv4 address is the first alone. */
    int family, port;
};

/* The kernel prints each 32 bits of an address as a number of this machine. */
static bool parse_end(const char *text, struct end *out)
{
    *out = (struct end){0};
    size_t digits = strcspn(text, ":");
    if ((digits != 8 && digits != 32) || text[digits] != ':')
        return false;
    for (size_t i = 0; i < digits / 8; i++) {
        char word[9] = {0};
        memcpy(word, text + 8 * i, 8);
        out->words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    bool mapped =
        digits == 32 && !out->words[0] && !out->words[1] && out->words[2] == htonl(0xffff);
    if (mapped)
        *out = (struct end){.words = {out->words[3]}};
    out->family = digits == 8 || mapped ? AF_INET : AF_INET6;
    out->port = (int)(strtoul(text + digits + 1, NULL, 16) & 0xffff);
    return true;
}

static int take_line(char *line, struct jm_sockets *out)
{
    char *fields[10], *rest = NULL;
    for (size_t i = 0; i < JM_COUNT(fields); i++)
        if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return 0;
    unsigned long state = strtoul(fields[3], NULL, 16);
    uint64_t inode = strtoull(fields[9], NULL, 10);
    struct end own, peer;
    if (!inode || state == TCP_CLOSE || !parse_end(fields[1], &own) || !parse_end(fields[2], &peer))
        return 0;
    struct jm_socket *socket = JM_ARRAY_PUSH(out->items, out->count);
    if (!socket)
        return -ENOMEM;
    *socket = (struct jm_socket){
        .inode = inode, .listening = state == TCP_LISTEN, .port = own.port, .peer_port = peer.port};
    socket->peer_is_local = memcmp(own.words, peer.words, sizeof own.words) == 0 ||
                            (peer.family == AF_INET && ntohl(peer.words[0]) >> 24 == 127);
    inet_ntop(peer.family, peer.words, socket->peer, sizeof socket->peer);
    return 0;
}

static int compare_inodes(const void *left, const void *right)
{
    const struct jm_socket *a = left, *b = right;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

/* Line by line, since a busy server's closed sockets alone can fill tens of megabytes. */
static int read_table(const char *proc, const char *name, struct jm_sockets *out)
{
    char path[PATH_MAX], line[512];
    int rc = jm_path(path, sizeof path, "%s/net/%s", proc, name);
    FILE *table = rc < 0 ? NULL : fopen(path, "re");
    if (!table)
        return rc < 0 ? rc : -errno;
    while (rc == 0 && fgets(line, sizeof line, table))
        rc = take_line(line, out);
    fclose(table);
    return rc;
}

int jm_sockets_read(struct jm_procfs *fs, struct jm_sockets *out)
{
    out->count = 0;
    int rc = read_table(fs->root, "tcp", out);
    if (rc == 0 && (rc = read_table(fs->root, "tcp6", out)) == -ENOENT)
        rc = 0;
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, compare_inodes);
    return rc;
}

const struct jm_socket *jm_sockets_find(const struct jm_sockets *sockets, uint64_t inode)
{
    return sockets->count ? bsearch(&(struct jm_socket){.inode = inode}, sockets->items,
                                    sockets->count, sizeof *sockets->items, compare_inodes)
                          : NULL;
}

bool jm_sockets_listen_on(const struct jm_sockets *sockets, int port)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->items[i].listening && sockets->items[i].port == port)
            return true;
    return false;
}

void jm_open_files_read(struct jm_procfs *fs, int32_t pid, struct jm_open_files *out)
{
    struct jm_pids fds = {0};
    jm_procfs_list(fs, (struct jm_proc_name){.pid = pid, .name = "fd"}, FILES_MAX, &fds);
    for (size_t i = 0; i < fds.count; i++) {
        char name[32];
        snprintf(name, sizeof name, "fd/%d", fds.items[i]);
        if (jm_procfs_read_link(fs, (struct jm_proc_name){.pid = pid, .name = name}) < 0)
            continue;
        const char *target = jm_buffer_text(&fs->text);
        uint64_t *inode = jm_starts_with(target, "socket:[")
                              ? JM_ARRAY_PUSH(out->sockets, out->socket_count)
                              : NULL;
        if (inode)
            *inode = strtoull(target + strlen("socket:["), NULL, 10);
        out->gpu |= strcmp(target, "/dev/kfd") == 0 ||
                    (jm_starts_with(target, "/dev/nvidia") &&
                     isdigit((unsigned char)target[strlen("/dev/nvidia")]));
    }
    free(fds.items);
}
