/* Tries each folder from a child process, since a call into a hung file system never returns. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "job/paths.h"
#include "store/file_system.h"

#define DEADLINE_SECONDS 3
/* What one job's traces may grow to. */
#define LOW_SPACE_BYTES 32e6

struct verdict {
    int code;
    bool exists;
    double free_bytes;  /* Negative if unknown. */
    const char *remote; /* Its file system's name, or NULL. */
    struct jm_error err;
};

struct folder {
    const char *label;
    const char *variable;
    const char *path;
    bool runtime;
};

/* Cuts `path` back to the nearest thing that exists. */
static int find_existing(char *path, struct jm_error *err)
{
    struct stat status;
    while (lstat(path, &status) < 0) {
        char *slash = strrchr(path, '/');
        if ((errno != ENOENT && errno != ENOTDIR) || !slash)
            return jm_fail_errno(err, "cannot reach %s", path);
        slash[slash == path] = '\0';
    }
    if (stat(path, &status) < 0)
        return jm_fail_errno(err, "cannot follow the link %s", path);
    return S_ISDIR(status.st_mode) ? 0 : jm_fail(err, -ENOTDIR, "%.400s is not a folder", path);
}

static int try_writing(const char *folder, struct jm_error *err)
{
    static const char block[4096];
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/.jobmeter-doctor-XXXXXX", folder) < 0)
        return jm_fail(err, -ENAMETOOLONG, "its path is too long");
    int fd = mkstemp(path);
    if (fd < 0)
        return jm_fail_errno(err, "cannot write in %s", folder);
    unlink(path);
    int rc = jm_write_all(fd, block, sizeof block);
    if (close(fd) < 0 && rc == 0)
        rc = -errno;
    return rc < 0 ? jm_fail(err, rc, "cannot write in %.400s: %s", folder, strerror(-rc)) : 0;
}

static void describe_file_system(const char *path, struct verdict *verdict)
{
    struct statfs status;
    if (statfs(path, &status) < 0)
        return;
    if (status.f_blocks)
        verdict->free_bytes = (double)status.f_bavail * (double)status.f_bsize;
    verdict->remote = jm_file_system_of(&status).remote;
}

static int try_folder(const struct folder *folder, struct verdict *verdict)
{
    /* The archive's files go into a subfolder, which another user may have made. */
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s%s", folder->path, folder->runtime ? "" : "/jobs") < 0)
        return jm_fail(&verdict->err, -ENAMETOOLONG, "its path is too long");
    int rc = find_existing(path, &verdict->err);
    if (rc < 0)
        return rc;
    verdict->exists = strlen(path) >= strlen(folder->path);
    if (verdict->exists && folder->runtime) {
        if ((rc = jm_runtime_dir_open(path, &verdict->err)) < 0)
            return rc;
        close(rc);
    }
    describe_file_system(path, verdict);
    return try_writing(path, &verdict->err);
}

_Noreturn static void answer(const struct folder *folder, int fd)
{
    /* If this hangs, whoever reads doctor's output must still see it end. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != fd)
            close(stream);
    signal(SIGXFSZ, SIG_IGN);
    struct verdict verdict = {.free_bytes = -1};
    verdict.code = try_folder(folder, &verdict);
    _exit(jm_write_all(fd, &verdict, sizeof verdict) < 0);
}

static int ask(const struct folder *folder, struct verdict *verdict)
{
    int ends[2];
    if (pipe(ends) < 0)
        return jm_fail_errno(&verdict->err, "cannot try it");
    pid_t child = fork();
    if (child == 0)
        answer(folder, ends[1]);
    int rc = child < 0 ? jm_fail_errno(&verdict->err, "cannot try it") : 0;
    close(ends[1]);
    struct pollfd reply = {.fd = ends[0], .events = POLLIN};
    if (rc == 0 && poll(&reply, 1, DEADLINE_SECONDS * 1000) == 1 &&
        read(ends[0], verdict, sizeof *verdict) == sizeof *verdict) {
        waitpid(child, NULL, 0);
        rc = verdict->code;
    } else if (rc == 0) {
        kill(child, SIGKILL);
        rc = jm_fail(&verdict->err, -ETIMEDOUT, "hung: its file system gave no answer in %d s",
                     DEADLINE_SECONDS);
    }
    close(ends[0]);
    return rc;
}

static void describe(struct jm_buffer *out, const struct folder *folder,
                     const struct verdict *verdict)
{
    struct jm_buffer notes = {0};
    jm_buffer_add(&notes, verdict->exists ? "ok" : "ok, to be made by the first job");
    if (verdict->free_bytes >= 0) {
        bool large = verdict->free_bytes >= 1e9;
        jm_buffer_printf(&notes, "; %.1f %s free", verdict->free_bytes / (large ? 1e9 : 1e6),
                         large ? "GB" : "MB");
        if (verdict->free_bytes < LOW_SPACE_BYTES)
            jm_buffer_add(&notes, ", which a large job may fill");
    }
    if (verdict->remote)
        jm_buffer_printf(&notes, "; on %s, which may wait for a server%s", verdict->remote,
                         folder->runtime ? " and stall a job: choose a local folder" : "");
    jm_doctor_row(out, "", "%s", jm_buffer_text(&notes));
    jm_buffer_free(&notes);
}

static bool check(struct jm_buffer *out, const struct folder *folder)
{
    struct verdict verdict = {0};
    jm_doctor_row(out, folder->label, "%s", folder->path);
    if (ask(folder, &verdict) < 0) {
        jm_doctor_row(out, "", "FAILED: %s", verdict.err.message);
        jm_doctor_row(out, "", "Set %s to a folder that you can write.", folder->variable);
        return false;
    }
    describe(out, folder, &verdict);
    return true;
}

bool jm_doctor_folders(struct jm_buffer *out, const char *state_dir)
{
    char runtime_dir[PATH_MAX];
    struct folder state = {"state folder", "JOBMETER_STATE_DIR", state_dir, false};
    struct folder runtime = {"runtime folder", "JOBMETER_RUNTIME_DIR", runtime_dir, true};
    if (!state_dir)
        jm_doctor_row(out, state.label, "FAILED: there is none. Set %s.", state.variable);
    bool usable = state_dir && check(out, &state);
    int rc = jm_runtime_dir(runtime_dir, sizeof runtime_dir);
    if (rc == 0 && (rc = jm_make_absolute(runtime_dir, sizeof runtime_dir)) == 0)
        return check(out, &runtime) && usable;
    jm_doctor_row(out, runtime.label, "FAILED: %s: %s", runtime.variable, strerror(-rc));
    return false;
}
