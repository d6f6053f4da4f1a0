#include "job/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#define SYSTEM_RUNTIME_DIR "/run/jobmeter"

/* A set-user-id program must not let its caller choose where it writes. */
static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *home_dir(void)
{
    const char *home = setting("HOME");
    if (home)
        return home;
    const struct passwd *user = getpwuid(geteuid());
    return user ? user->pw_dir : NULL;
}

int jm_make_absolute(char *path, size_t size)
{
    char relative[PATH_MAX], here[PATH_MAX];
    if (path[0] == '/')
        return 0;
    if (!getcwd(here, sizeof here))
        return -errno;
    jm_copy_text(relative, sizeof relative, path);
    return jm_path(path, size, "%s/%s", here, relative);
}

/* Drops "//", "/./" and a last slash. A daemon knows its own archive in a `run` by the spelling. */
static void tidy(char *path)
{
    char *out = path;
    for (const char *at = path; *at;) {
        size_t dots = at[0] == '/' && at[1] == '.';
        if (at[0] == '/' && (at[1 + dots] == '/' || !at[1 + dots]))
            at += 1 + dots;
        else
            *out++ = *at++;
    }
    out[out == path] = '\0';
}

int jm_state_dir(const char *flag, char *path, size_t size, struct jm_error *err)
{
    const char *base = flag ? flag : setting("JOBMETER_STATE_DIR");
    const char *rest = "";
    if (!base && (base = setting("XDG_STATE_HOME")))
        rest = "/jobmeter";
    if (!base && (base = home_dir()))
        rest = "/.local/state/jobmeter";
    if (!base)
        return jm_fail(err, -ENOENT, "no home folder to keep jobs in; set JOBMETER_STATE_DIR");
    int rc = jm_path(path, size, "%s%s", base, rest);
    if (rc == 0)
        rc = jm_make_absolute(path, size);
    if (rc == 0)
        tidy(path);
    return rc < 0 ? jm_fail(err, rc, "state folder %.200s: %s", base, strerror(-rc)) : 0;
}

int jm_user_dir(const char *parent, char *path, size_t size)
{
    return jm_path(path, size, "%s/jobmeter-%u", parent, (unsigned)geteuid());
}

int jm_runtime_dir(char *path, size_t size)
{
    const char *chosen = setting("JOBMETER_RUNTIME_DIR");
    if (!chosen && access(SYSTEM_RUNTIME_DIR, F_OK) == 0)
        chosen = SYSTEM_RUNTIME_DIR;
    return chosen ? jm_path(path, size, "%s", chosen) : jm_user_dir("/dev/shm", path, size);
}

bool jm_is_user_dir(const char *path)
{
    char own_name[32];
    return jm_user_dir("", own_name, sizeof own_name) == 0 && jm_ends_with(path, own_name);
}

int jm_runtime_dir_open(const char *path, struct jm_error *err)
{
    /* Anyone can plant jobmeter-UID in /dev/shm, so that one must be the user's own, and no link.
     */
    bool guessable = jm_is_user_dir(path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (guessable ? O_NOFOLLOW : 0));
    if (fd < 0)
        return jm_fail_errno(err, "cannot open the runtime folder %s", path);
    struct stat status;
    if (guessable && (fstat(fd, &status) < 0 || status.st_uid != geteuid())) {
        close(fd);
        return jm_fail(err, -EPERM, "the runtime folder %s belongs to another user", path);
    }
    return fd;
}

static bool is_plain(char c, bool first)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           (!first && (c == '.' || c == '-'));
}

void jm_add_file_name(struct jm_buffer *out, const char *text, size_t max_bytes)
{
    size_t start = out->size;
    for (const char *at = text; *at && out->size - start <= max_bytes; at++) {
        if (is_plain(*at, at == text))
            jm_buffer_add_char(out, *at);
        else
            jm_buffer_printf(out, "%%%02X", (unsigned char)*at);
    }
    if (*text && out->size - start <= max_bytes)
        return;
    /* '+' appears only here, so a shortened name is never a whole one. */
    jm_buffer_truncate(out, start + max_bytes - 17);
    jm_buffer_printf(out, "+%016" PRIx64, jm_hash_text(text, 0));
}
