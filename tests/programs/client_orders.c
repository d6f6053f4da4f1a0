/* Counts what its arguments say, one after another. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jobmeter.h>

static void add(const char *name, double amount)
{
    jobmeter_counter_add(jobmeter_counter_get(name, NULL), amount);
}

static void make_series(const char *prefix, long count)
{
    for (long i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s_total{i=\"%ld\"}", prefix, i);
        add(name, 1);
    }
}

/* One child after another, each adding 1; to a job of its own if there is a `prefix`. */
static void fork_children(long count, const char *prefix)
{
    for (long i = 0; i < count; i++) {
        char job[64];
        snprintf(job, sizeof job, "%s-%ld", prefix ? prefix : "", i);
        if (prefix)
            setenv("JOBMETER_JOB", job, 1);
        if (fork() == 0) {
            add("n_total", 1);
            _exit(0);
        }
        wait(NULL);
    }
}

static void obey(const char *word, double number)
{
    if (strcmp(word, "add") == 0)
        add("n_total", number);
    else if (strcmp(word, "set") == 0)
        jobmeter_gauge_set(jobmeter_gauge_get("level", NULL), number);
    else if (strcmp(word, "observe") == 0)
        jobmeter_histogram_observe(jobmeter_histogram_get("size", NULL), number);
    else if (strcmp(word, "series") == 0)
        make_series("many", (long)number);
    else if (strcmp(word, "children") == 0)
        fork_children((long)number, NULL);
    else if (strcmp(word, "jobs") == 0)
        fork_children((long)number, "short");
    else if (strcmp(word, "wait") == 0)
        for (int c = 0; c != '\n' && c != EOF;)
            c = getchar();
    else if (strcmp(word, "kill") == 0)
        raise(SIGKILL);
    else
        abort();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals)
            *equals = '\0';
        if (argv[i][0] != '-')
            obey(argv[i], equals ? strtod(equals + 1, NULL) : 0);
        if (equals)
            *equals = '=';
    }
    return 0;
}
