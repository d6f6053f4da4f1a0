#include "collect/services.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/probes/looks.h"
#include "base/array.h"
#include "base/file.h"
#include "collect/process/stat.h"
#include "collect/services/rivals.h"
#include "collect/services/sockets.h"

enum {
    PROCESSES_MAX = 32768,
    FAMILY_MAX = 256,
    THREADS_MAX = 1024,
    CALLS_MAX = 16,
    /* Finding a socket's owners means reading every process's files. */
    RESCAN_SECONDS = 60,
};

struct holder {
    uint64_t inode;
    int32_t pid; /* 0 marks a socket that was looked for. */
};

struct jm_service_finder {
    struct jm_procfs fs;
    const char *sys;
    struct jm_sockets sockets;
    struct holder *holders; /* Of every listening socket, as of the last scan. */
    size_t holder_count;
    double scan_time;
};

/* The processes of a service: the owners of its socket, and then those below them. */
struct family {
    struct jm_pids pids;
    size_t owner_count;
    struct jm_open_files files;
    double cpu_seconds, wait_seconds;
};

struct jm_service_finder *jm_service_finder_create(const char *proc, const char *sys)
{
    struct jm_service_finder *finder = calloc(1, sizeof *finder);
    if (finder) {
        jm_procfs_init(&finder->fs, proc);
        finder->sys = sys;
        finder->scan_time = -INFINITY;
    }
    return finder;
}

void jm_service_finder_destroy(struct jm_service_finder *finder)
{
    if (!finder)
        return;
    jm_procfs_free(&finder->fs);
    free(finder->sockets.items);
    free(finder->holders);
    free(finder);
}

static void add_holder(struct jm_service_finder *finder, uint64_t inode, int32_t pid)
{
    const struct jm_socket *socket = jm_sockets_find(&finder->sockets, inode);
    struct holder *holder =
        socket && socket->listening ? JM_ARRAY_PUSH(finder->holders, finder->holder_count) : NULL;
    if (holder)
        *holder = (struct holder){inode, pid};
}

static void scan(struct jm_service_finder *finder, double now)
{
    finder->scan_time = now;
    finder->holder_count = 0;
    for (size_t i = 0; i < finder->sockets.count; i++)
        add_holder(finder, finder->sockets.items[i].inode, 0);
    struct jm_pids pids = {0};
    struct jm_open_files files = {0};
    jm_procfs_list(&finder->fs, (struct jm_proc_name){.name = "."}, PROCESSES_MAX, &pids);
    jm_pids_sort(pids);
    for (size_t i = 0; i < pids.count; i++) {
        files.socket_count = 0;
        jm_open_files_read(&finder->fs, pids.items[i], &files);
        for (size_t s = 0; s < files.socket_count; s++)
            add_holder(finder, files.sockets[s], pids.items[i]);
    }
    free(files.sockets);
    free(pids.items);
}

static bool was_scanned(const struct jm_service_finder *finder, int port)
{
    for (size_t i = 0; i < finder->sockets.count; i++) {
        const struct jm_socket *socket = &finder->sockets.items[i];
        bool found = !socket->listening || socket->port != port;
        for (size_t h = 0; !found && h < finder->holder_count; h++)
            found = finder->holders[h].inode == socket->inode;
        if (!found)
            return false;
    }
    return true;
}

static void adopt(struct family *family, int32_t pid)
{
    for (size_t i = 0; i < family->pids.count; i++)
        if (family->pids.items[i] == pid)
            return;
    int32_t *item = family->pids.count < FAMILY_MAX
                        ? JM_ARRAY_PUSH(family->pids.items, family->pids.count)
                        : NULL;
    if (item)
        *item = pid;
}

static void read_threads(struct jm_procfs *fs, int32_t pid, struct family *family)
{
    struct jm_pids threads = {0}, children = {0};
    jm_procfs_list(fs, (struct jm_proc_name){.pid = pid, .name = "task"}, THREADS_MAX, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        jm_procfs_children(fs, pid, threads.items[i], NULL, &children);
        if (jm_procfs_read(fs, (struct jm_proc_name){pid, threads.items[i], "schedstat"}, NULL) < 0)
            continue;
        const char *at = jm_buffer_text(&fs->text);
        uint64_t run_ns, wait_ns;
        if (jm_procfs_number(&at, &run_ns) && jm_procfs_number(&at, &wait_ns)) {
            family->cpu_seconds += (double)run_ns / 1e9;
            family->wait_seconds += (double)wait_ns / 1e9;
        }
    }
    for (size_t i = 0; i < children.count; i++)
        if (children.items[i] != getpid())
            adopt(family, children.items[i]);
    free(threads.items);
    free(children.items);
}

static void read_family(struct jm_service_finder *finder, int port, struct family *family)
{
    for (size_t i = 0; i < finder->holder_count; i++) {
        const struct holder *holder = &finder->holders[i];
        const struct jm_socket *socket = jm_sockets_find(&finder->sockets, holder->inode);
        struct jm_stat stat;
        /* With socket activation, init holds it too. */
        if (holder->pid > 0 && socket && socket->port == port &&
            jm_stat_read(&finder->fs, holder->pid, 0, NULL, &stat) == 0 &&
            strcmp(stat.name, "systemd") != 0)
            adopt(family, holder->pid);
    }
    family->owner_count = family->pids.count;
    for (size_t i = 0; i < family->pids.count; i++) {
        jm_open_files_read(&finder->fs, family->pids.items[i], &family->files);
        read_threads(&finder->fs, family->pids.items[i], family);
    }
}

static void put_calls(const struct jm_sockets *sockets, const struct jm_open_files *files,
                      struct json_object *service)
{
    struct json_object *calls = jm_json_put_array(service, "calls");
    for (size_t i = 0; i < files->socket_count && jm_json_length(calls) < CALLS_MAX; i++) {
        const struct jm_socket *socket = jm_sockets_find(sockets, files->sockets[i]);
        if (!socket || jm_sockets_listen_on(sockets, socket->port) ||
            (socket->peer_is_local && !jm_sockets_listen_on(sockets, socket->peer_port)))
            continue;
        struct json_object *call = json_object_new_object();
        jm_json_put_text(call, "address", socket->peer_is_local ? NULL : socket->peer);
        jm_json_put_number(call, "port", socket->peer_port);
        jm_look_add_once(calls, call);
    }
}

static double throttled_seconds(struct jm_service_finder *finder, int32_t pid)
{
    static const struct {
        const char *mark, *mount, *key;
        double unit;
    } kinds[] = {
        {":cpu,cpuacct:", "/cpu", "throttled_time ", 1e-9},
        {":cpu:", "/cpu", "throttled_time ", 1e-9},
        {"0::", "", "throttled_usec ", 1e-6},
    };
    if (jm_procfs_read(&finder->fs, (struct jm_proc_name){.pid = pid, .name = "cgroup"}, NULL) < 0)
        return NAN;
    for (size_t i = 0; i < JM_COUNT(kinds); i++) {
        const char *path = strstr(jm_buffer_text(&finder->fs.text), kinds[i].mark);
        if (!path)
            continue;
        path += strlen(kinds[i].mark);
        char folder[PATH_MAX], text[1024];
        if (jm_path(folder, sizeof folder, "%s/fs/cgroup%s%.*s", finder->sys, kinds[i].mount,
                    (int)strcspn(path, "\n"), path) < 0 ||
            jm_read_text(folder, "cpu.stat", text, sizeof text, NULL) < 0)
            return NAN;
        const char *at = strstr(text, kinds[i].key);
        return at ? strtod(at + strlen(kinds[i].key), NULL) * kinds[i].unit : NAN;
    }
    return NAN;
}

static void put_family(struct jm_service_finder *finder, const struct family *family,
                       struct json_object *service)
{
    struct jm_stat stat;
    int32_t pid = family->pids.items[0];
    jm_json_put_number(service, "pid", pid);
    if (jm_stat_read(&finder->fs, pid, 0, NULL, &stat) == 0) {
        jm_json_put_text(service, "name", stat.name);
        jm_json_put(service, "stopped", json_object_new_boolean(stat.state == 'T'));
    }
    struct json_object *owners = jm_json_put_array(service, "owners");
    struct json_object *children = jm_json_put_array(service, "children");
    for (size_t i = 0; i < family->pids.count; i++)
        jm_json_put_number(i < family->owner_count ? owners : children, NULL,
                           family->pids.items[i]);
    jm_json_put(service, "opens_gpu", json_object_new_boolean(family->files.gpu));
    if (family->cpu_seconds > 0) {
        jm_json_put_seconds(service, "cpu_seconds", family->cpu_seconds);
        jm_json_put_seconds(service, "wait_seconds", family->wait_seconds);
    }
    jm_json_put_seconds(service, "throttled_seconds", throttled_seconds(finder, pid));
    put_calls(&finder->sockets, &family->files, service);
}

static void put_service(struct jm_service_finder *finder, int port, struct json_object *service)
{
    bool listening = jm_sockets_listen_on(&finder->sockets, port);
    jm_json_put(service, "listening", json_object_new_boolean(listening));
    struct family family = {0};
    read_family(finder, port, &family);
    if (family.pids.count > 0)
        put_family(finder, &family, service);
    else if (listening)
        jm_json_put_text(service, "trouble",
                         "it is another user's or in another pid namespace; give the daemon "
                         "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, or run it as that user");
    free(family.pids.items);
    free(family.files.sockets);
}

void jm_services_find(struct jm_service_finder *finder, const int *ports, size_t count, bool rivals,
                      double now, struct json_object *into)
{
    int rc = count > 0 ? jm_sockets_read(&finder->fs, &finder->sockets) : 0;
    for (size_t i = 0; i < count; i++) {
        struct json_object *service = jm_json_put_object(into, NULL);
        jm_json_put_number(service, "port", ports[i]);
        if (rc < 0) {
            jm_json_put_text(service, "trouble", "/proc/net/tcp cannot be read");
            continue;
        }
        if (now - finder->scan_time >= RESCAN_SECONDS || !was_scanned(finder, ports[i]))
            scan(finder, now);
        put_service(finder, ports[i], service);
    }
    struct jm_cpu_users users = {0};
    if (rivals)
        jm_cpu_users_read(&finder->fs, &users);
    for (size_t i = 0; i < jm_json_length(into); i++)
        jm_put_rival(&users, into, jm_json_at(into, i));
    free(users.items);
}
