#include "report/top.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "cli/top_feed.h"
#include "job/env.h"
#include "loop/worker.h"
#include "net/url.h"
#include "report/words.h"

/* As often as a run saves its totals. */
#define PERIOD_NS (2 * JM_NS_PER_SECOND)
/* A large archive is read less often, so that watching takes a fifth of a core at most. */
#define REST_FACTOR 4
#define SLOW_NS (5 * JM_NS_PER_SECOND)
#define PLAIN_COLUMNS 120

struct top {
    struct jm_top_view view;
    struct jm_error trouble;
    struct jm_top_feed feed; /* The worker's while `is_reading`. */
    struct jm_worker *worker;
    bool is_reading;
    int64_t next_read_ns;
    int signals, done, keys;
    bool quits;
    int fatal_signal;
};

static const char *chosen_id(const struct top *top)
{
    return jm_json_text(jm_json_at(top->view.jobs, top->view.chosen), "id");
}

static void replace(struct json_object **field, struct json_object *value)
{
    json_object_put(*field);
    *field = value;
}

static bool is_of(struct json_object *report, const char *job_id)
{
    return job_id && jm_says(jm_json_get(report, "job"), "id", job_id);
}

/* The choice stays with its job when the list changes. */
static void take_jobs(struct top *top, struct json_object *jobs)
{
    const char *id = chosen_id(top);
    size_t chosen = 0;
    for (size_t i = 0; id && i < jm_json_length(jobs); i++)
        chosen = jm_says(jm_json_at(jobs, i), "id", id) ? i : chosen;
    top->view.chosen = chosen;
    replace(&top->view.jobs, jobs);
}

static void take_results(struct top *top)
{
    struct jm_top_view *view = &top->view;
    struct jm_top_feed *feed = &top->feed;
    top->trouble = feed->trouble;
    if (feed->jobs)
        take_jobs(top, feed->jobs);
    if (!is_of(view->report, chosen_id(top)))
        replace(&view->report, NULL);
    if (is_of(feed->report, chosen_id(top))) {
        if (!json_object_equal(jm_json_get(view->report, "resources"),
                               jm_json_get(feed->report, "resources")))
            replace(&view->previous, json_object_get(view->report));
        replace(&view->report, feed->report);
    } else if (feed->report) {
        json_object_put(feed->report);
        top->next_read_ns = 0;
    }
    feed->jobs = feed->report = NULL;
}

static void read_feed(void *context)
{
    struct top *top = context;
    jm_top_feed_read(&top->feed);
    eventfd_write(top->done, 1);
}

static void start_reading(struct top *top)
{
    if (top->is_reading || jm_monotonic_ns() < top->next_read_ns)
        return;
    jm_set_text(&top->feed.job_id, chosen_id(top));
    top->next_read_ns = jm_monotonic_ns();
    top->is_reading = jm_worker_submit(top->worker, read_feed, top) == 0;
}

static void finish_reading(struct top *top)
{
    eventfd_t count;
    eventfd_read(top->done, &count);
    while (!jm_worker_wait(top->worker, jm_worker_busy_ns(top->worker) + JM_NS_PER_SECOND))
        continue;
    top->is_reading = false;
    int64_t rest_ns = (REST_FACTOR + 1) * (jm_monotonic_ns() - top->next_read_ns);
    top->next_read_ns += rest_ns > PERIOD_NS && !top->feed.trouble.message[0] ? rest_ns : PERIOD_NS;
    take_results(top);
}

static size_t moved(size_t from, long by, size_t last)
{
    size_t to = by < 0 && (size_t)-by > from ? 0 : from + (size_t)by;
    return to > last ? last : to;
}

static void move(struct top *top, long by, bool in_details)
{
    struct jm_top_view *view = &top->view;
    size_t count = jm_json_length(view->jobs), chosen = view->chosen;
    if (in_details)
        view->scroll = moved(view->scroll, by, INT32_MAX);
    else if (count)
        view->chosen = moved(chosen, by, count - 1);
    if (view->chosen == chosen)
        return;
    view->scroll = 0;
    replace(&view->report, NULL);
    if (!top->is_reading)
        top->next_read_ns = 0;
}

static void press(struct top *top, int key)
{
    struct jm_top_view *view = &top->view;
    long page = (long)view->rows / 2 + 1;
    top->quits |= key == 'q' || key == 'Q';
    view->order += key == 's';
    if (key == JM_KEY_UP || key == 'k' || key == JM_KEY_DOWN || key == 'j')
        move(top, key == JM_KEY_UP || key == 'k' ? -1 : 1, view->in_details);
    if (key == JM_KEY_PAGE_UP || key == JM_KEY_PAGE_DOWN || key == ' ')
        move(top, key == JM_KEY_PAGE_UP ? -page : page, true);
    if (key == JM_KEY_HOME || key == 'g' || key == JM_KEY_END || key == 'G')
        move(top, key == JM_KEY_HOME || key == 'g' ? -INT32_MAX : INT32_MAX, view->in_details);
    if (key == '\t')
        view->in_details = !view->in_details;
    if (key == '\n' || key == JM_KEY_RIGHT || key == JM_KEY_LEFT || key == '\033')
        view->in_details = key == '\n' || key == JM_KEY_RIGHT;
}

static void take_keys(struct top *top)
{
    char bytes[256];
    ssize_t count = read(top->keys, bytes, sizeof bytes - 1);
    top->quits |= count <= 0;
    bytes[count > 0 ? count : 0] = '\0';
    for (const char *at = bytes; *at;)
        press(top, jm_terminal_key(&at));
}

/* Lets a blocked signal have its usual effect. */
static void suffer(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

static void take_signal(struct top *top)
{
    struct signalfd_siginfo info;
    if (read(top->signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return;
    if (info.ssi_signo == SIGTSTP) {
        jm_terminal_leave();
        suffer(SIGTSTP);
    }
    if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGCONT) {
        jm_terminal_enter();
    } else {
        top->quits = true;
        top->fatal_signal = info.ssi_signo == SIGINT ? 0 : (int)info.ssi_signo;
    }
}

static void render(struct top *top, struct jm_buffer *out)
{
    bool is_slow = top->is_reading && jm_worker_busy_ns(top->worker) > SLOW_NS;
    top->view.trouble = is_slow                   ? "there is no answer yet"
                        : top->trouble.message[0] ? top->trouble.message
                                                  : NULL;
    top->view.now = jm_unix_seconds();
    jm_top_render(&top->view, out);
}

static void draw(struct top *top)
{
    struct jm_buffer out = {0};
    jm_terminal_size(&top->view.columns, &top->view.rows);
    jm_buffer_add(&out, "\033[H");
    render(top, &out);
    top->quits |= jm_write_all(STDOUT_FILENO, out.data, out.size) < 0;
    jm_buffer_free(&out);
}

/* Blocked before the worker starts, so that it never gets one. */
static int watch_signals(void)
{
    static const int signals[] = {SIGINT,  SIGTERM,  SIGHUP,  SIGQUIT, SIGTSTP, SIGCONT,
                                  SIGALRM, SIGWINCH, SIGUSR1, SIGUSR2, SIGXCPU};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < JM_COUNT(signals); i++)
        sigaddset(&set, signals[i]);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static int watch(struct top *top)
{
    top->signals = watch_signals();
    top->done = eventfd(0, EFD_CLOEXEC);
    top->keys = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
    if (top->signals < 0 || top->done < 0 || jm_worker_create(&top->worker) < 0)
        return jm_cli_fail("no descriptors or threads left");
    jm_terminal_enter();
    while (!top->quits) {
        start_reading(top);
        draw(top);
        struct pollfd sources[] = {
            {top->signals, POLLIN, 0}, {top->keys, POLLIN, 0}, {top->done, POLLIN, 0}};
        poll(sources, JM_COUNT(sources), top->is_reading ? 1000 : jm_ms_until(top->next_read_ns));
        if (sources[0].revents)
            take_signal(top);
        else if (sources[1].revents)
            take_keys(top);
        else if (sources[2].revents)
            finish_reading(top);
    }
    jm_terminal_leave();
    if (top->fatal_signal)
        suffer(top->fatal_signal);
    /* A reading that hangs must not keep the user waiting. */
    if (!jm_worker_destroy(top->worker))
        _Exit(JM_EXIT_OK);
    return JM_EXIT_OK;
}

static int print_once(struct top *top)
{
    jm_top_feed_read(&top->feed);
    take_results(top);
    if (!top->view.jobs)
        return jm_cli_fail("%s", top->trouble.message);
    struct jm_buffer out = {0};
    size_t rows;
    top->view.columns = PLAIN_COLUMNS;
    if (isatty(STDOUT_FILENO))
        jm_terminal_size(&top->view.columns, &rows);
    render(top, &out);
    return jm_cli_print(&out);
}

static int top_main(const struct jm_args *args)
{
    char state_dir[PATH_MAX];
    struct top top = {.feed = {.args = args, .url = jm_cli_url(args)}};
    if (!top.feed.url && !(top.feed.state_dir = jm_cli_state_dir(args, state_dir)))
        return JM_EXIT_FAILURE;
    struct jm_buffer url = {0}, source = {0};
    struct jm_error err;
    if (top.feed.url && jm_url_complete(top.feed.url, "", &url, &err) < 0) {
        jm_buffer_free(&url);
        return jm_cli_fail("the daemon's URL: %s", err.message);
    }
    if (top.feed.url)
        jm_add_public_url(&source, jm_buffer_text(&url));
    top.view.source = top.feed.url ? jm_buffer_text(&source) : state_dir;
    const char *term = jm_env_text(environ, "TERM");
    bool is_live =
        isatty(STDOUT_FILENO) && !jm_flag(args, "once") && !(term && strcmp(term, "dumb") == 0);
    int status = is_live ? watch(&top) : print_once(&top);
    jm_top_feed_free(&top.feed);
    json_object_put(top.view.jobs);
    json_object_put(top.view.report);
    json_object_put(top.view.previous);
    jm_buffer_free(&source);
    jm_buffer_free(&url);
    return status;
}

const struct jm_command jm_command_top = {
    .name = "top",
    .usage = "[--once]",
    .summary = "Watch jobs, their findings, GPUs and ranks in the terminal",
    .details = "Up and Down choose a job, Tab moves to its details, PgUp and PgDn scroll them,\n"
               "s sorts the ranks and q quits. Without a terminal, it prints one frame.",
    .flags =
        (const struct jm_flag[]){
            {"once", 0, NULL, "print one frame as plain text, and exit"},
            JM_URL_FLAG,
            {0},
        },
    .main = top_main,
};
