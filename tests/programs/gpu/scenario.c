#include "scenario.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *const names[] = {
#define X(name, ...) #name,
    JM_NVML_FUNCTIONS(X)
#undef X
};

static struct answer *answers[DEVICES_MAX][CALL_COUNT];
static int faults[DEVICES_MAX][CALL_COUNT];
static int device_count; /* Rows that are not in use stay out of memory. */

double scenario_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void forget(void)
{
    for (int device = 0; device < device_count; device++)
        for (int call = 0; call < CALL_COUNT; call++) {
            faults[device][call] = 0;
            for (struct answer *answer; (answer = answers[device][call]); free(answer))
                answers[device][call] = answer->next;
        }
}

static void add_answer(int device, int call, char *rest)
{
    struct answer *answer = calloc(1, sizeof *answer), **last = &answers[device][call];
    if (!answer)
        abort();
    answer->argument = strtol(rest, &rest, 10);
    snprintf(answer->text, sizeof answer->text, "%s", rest + strspn(rest, " "));
    for (size_t i = 0; i < 4; i++)
        answer->values[i] = strtold(rest, &rest);
    while (*last)
        last = &(*last)->next;
    *last = answer;
    device_count = device < device_count ? device_count : device + 1;
}

static bool includes(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    return *pattern == '*' ||
           (strncmp(pattern, name, length) == 0 && (!name[length] || name[length] == '_'));
}

static void take_line(char *line)
{
    const char *kind = strsep(&line, " ");
    int device = (int)strtol(strsep(&line, " "), NULL, 10);
    const char *name = strsep(&line, " ");
    bool known = false, is_fault = strcmp(kind, "fault") == 0;
    for (int call = 0; call < CALL_COUNT && device < DEVICES_MAX; call++) {
        if (is_fault ? !includes(name, names[call]) : strcmp(name, names[call]) != 0)
            continue;
        known = true;
        if (!is_fault)
            add_answer(device, call, line);
        for (int i = 0; is_fault && i < device_count; i++)
            if (device < 0 || device == i)
                faults[i][call] = (int)strtol(line, NULL, 10);
    }
    if (!known)
        abort();
}

/* Looks at the file once in a tick of the kernel's clock, so that a call costs next to nothing. */
static void refresh(void)
{
    static struct timespec looked;
    static struct stat loaded;
    struct timespec now;
    struct stat found;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (memcmp(&now, &looked, sizeof now) == 0)
        return;
    looked = now;
    const char *path = getenv("NVML_SCENARIO");
    if (!path || stat(path, &found) < 0 ||
        (found.st_ino == loaded.st_ino && memcmp(&found.st_mtim, &loaded.st_mtim, sizeof now) == 0))
        return;
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    loaded = found;
    forget();
    for (char line[256]; fgets(line, sizeof line, file); take_line(line))
        line[strcspn(line, "\n")] = '\0';
    fclose(file);
}

static void log_call(int device, enum call call)
{
    static bool opened;
    static FILE *log;
    const char *path = opened ? NULL : getenv("NVML_CALLS");
    opened = true;
    if (path)
        log = fopen(path, "ae");
    if (log) {
        fprintf(log, "%d %d %s\n", getpid(), device, names[call]);
        fflush(log);
    }
}

int scenario_enter(int device, enum call call)
{
    log_call(device, call);
    for (refresh(); faults[device][call] == HANG; refresh())
        usleep(20000);
    if (faults[device][call] == CRASH) {
        signal(SIGSEGV, SIG_DFL); /* A sanitizer would report it. */
        raise(SIGSEGV);
    }
    if (faults[device][call] == EXIT)
        _exit(0);
    return faults[device][call];
}

const struct answer *scenario_answers(int device, enum call call)
{
    return answers[device][call];
}

const struct answer *scenario_answer(int device, enum call call, long argument)
{
    const struct answer *answer = answers[device][call];
    while (answer && answer->argument != argument)
        answer = answer->next;
    return answer;
}
