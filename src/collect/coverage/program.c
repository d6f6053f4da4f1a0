#include "collect/coverage/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "job/env.h"

static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -ENOENT;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : -EACCES;
}

int jm_program_locate(const char *name, char *const *env, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return jm_path(path, PATH_MAX, "%s", name) < 0 ? -ENOENT : check_executable(path);
    const char *folders = jm_env_text(env, "PATH");
    int failure = -ENOENT;
    for (const char *at = folders ? folders : "/bin:/usr/bin"; *name; at++) {
        int length = (int)strcspn(at, ":");
        int rc = jm_path(path, PATH_MAX, "%.*s%s/%s", length, at, length ? "" : ".", name);
        if (rc == 0 && (rc = check_executable(path)) == 0)
            return 0;
        if (rc == -EACCES)
            failure = rc;
        at += length;
        if (!*at)
            break;
    }
    return failure;
}

int jm_section_locate(const struct jm_command_line *line, const struct jm_section *section,
                      char *const *env, char path[PATH_MAX])
{
    if (section->program == section->end || section->gate || line->image_option ||
        line->programs_hidden || line->runs_python)
        return -ENODATA;
    const char *name = line->words[section->program];
    if (line->changes_folder && name[0] != '/' && strchr(name, '/'))
        return -ENODATA;
    int rc = jm_program_locate(name, env, path);
    if (rc == 0 || strchr(name, '/'))
        return rc;
    if (line->changes_folder)
        return -ENODATA;
    bool here =
        line->launcher && jm_path(path, PATH_MAX, "./%s", name) == 0 && check_executable(path) == 0;
    return here ? 0 : rc;
}

static bool read_range(void *context, uint64_t offset, void *bytes, size_t size)
{
    return pread(*(int *)context, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* Opening a device can act on it, so the type is checked first. */
static int open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int jm_program_read(const char *path, struct jm_elf *out)
{
    *out = (struct jm_elf){0};
    int fd = open_regular(path);
    if (fd < 0)
        return -EACCES;
    int rc = jm_elf_read((struct jm_elf_source){read_range, &fd}, out);
    close(fd);
    return rc;
}

bool jm_program_defines(const char *path, enum jm_elf_symbols symbols, const char *name)
{
    int fd = open_regular(path);
    if (fd < 0)
        return false;
    bool defined = jm_elf_defines((struct jm_elf_source){read_range, &fd}, symbols, name);
    close(fd);
    return defined;
}

/* The loader ignores LD_PRELOAD only where the ids really change. */
static bool changes_ids(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) < 0)
        return false;
    bool user = (status.st_mode & S_ISUID) && status.st_uid != getuid();
    bool group =
        (status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid();
    return (user || group) && statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

static bool needs_musl(const struct jm_elf *elf)
{
    for (size_t at = 0; at < elf->needed.size; at += strlen(elf->needed.data + at) + 1) {
        const char *name = elf->needed.data + at;
        if (strcmp(name, "libc.so") == 0 || strstr(name, "libc.musl-") == name)
            return true;
    }
    return false;
}

enum jm_program_kind jm_program_kind(const char *path)
{
    struct jm_elf elf;
    int rc = jm_program_read(path, &elf);
    enum jm_elf_linkage linkage = needs_musl(&elf) ? JM_ELF_FOREIGN : elf.linkage;
    jm_elf_free(&elf);
    if (rc == -ENOEXEC)
        return JM_PROGRAM_SCRIPT;
    if (rc == 0 && linkage != JM_ELF_DYNAMIC)
        return linkage == JM_ELF_STATIC ? JM_PROGRAM_STATIC : JM_PROGRAM_FOREIGN;
    if (changes_ids(path))
        return JM_PROGRAM_SETUID;
    return rc == 0 ? JM_PROGRAM_DYNAMIC : JM_PROGRAM_UNREADABLE;
}

const char *jm_program_kind_text(enum jm_program_kind kind)
{
    static const char *const texts[] = {
        [JM_PROGRAM_UNREADABLE] = "unreadable",
        [JM_PROGRAM_SCRIPT] = "a script",
        [JM_PROGRAM_DYNAMIC] = "dynamically linked",
        [JM_PROGRAM_STATIC] = "statically linked",
        [JM_PROGRAM_SETUID] = "setuid or setgid",
        [JM_PROGRAM_FOREIGN] = "built for another word size, processor or C library",
    };
    return texts[kind];
}
