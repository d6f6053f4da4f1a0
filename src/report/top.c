#include "report/top.h"

#include <string.h>

#include "base/text.h"
#include "report/words.h"

#define PLAIN ""
#define BOLD "\033[1m"
#define INVERSE "\033[7m"
#define LEAST_JOB_ROWS 3
#define LEAST_COMMAND_WIDTH 8
#define MOST_ID_WIDTH 28
#define JOBS_WITHOUT_SCREEN 20

struct screen {
    const struct jm_top_view *view;
    struct jm_buffer *out;
    struct jm_buffer line;
    size_t used_rows;
};

void jm_top_cell(struct jm_buffer *out, int width, const char *text)
{
    size_t room = (size_t)(width < 0 ? -width : width);
    struct jm_buffer cut = {0};
    jm_add_cut(&cut, text, room, JM_CUT_END);
    int padding = (int)room - (int)jm_width(jm_buffer_text(&cut));
    padding = padding > 0 ? padding : 0;
    jm_buffer_printf(out, "%*s%s%*s  ", width < 0 ? 0 : padding, "", jm_buffer_text(&cut),
                     width < 0 ? padding : 0, "");
    jm_drop_scratch(out, &cut);
}

/* Every line leaves through here, which makes it printable and short enough. */
static void end_line(struct screen *screen, const char *style)
{
    const struct jm_top_view *view = screen->view;
    struct jm_buffer *line = &screen->line, *out = screen->out, cut = {0};
    while (line->size && line->data[line->size - 1] == ' ')
        jm_buffer_truncate(line, line->size - 1);
    if (view->columns > 3)
        jm_add_cut(&cut, jm_buffer_text(line), view->columns, JM_CUT_END);
    const char *text = jm_buffer_text(&cut);
    int padding = strcmp(style, INVERSE) == 0 ? (int)(view->columns - jm_width(text)) : 0;
    if (!view->rows)
        jm_buffer_printf(out, "%s\n", text);
    else if (screen->used_rows < view->rows)
        /* Erased first, since after a full line that would take its last character. */
        jm_buffer_printf(out, "%s\033[2K%s%s%*s%s", screen->used_rows ? "\r\n" : "", style, text,
                         padding, "", *style ? "\033[m" : "");
    screen->used_rows++;
    jm_buffer_truncate(line, 0);
    jm_drop_scratch(out, &cut);
}

static void add_header(struct screen *screen)
{
    const struct jm_top_view *view = screen->view;
    size_t running = 0, count = jm_json_length(view->jobs);
    for (size_t i = 0; i < count; i++)
        running += jm_says(jm_json_at(view->jobs, i), "state", "running");
    jm_buffer_printf(&screen->line, "jobmeter top  %s  ", jm_date(view->now).text);
    if (view->jobs)
        jm_buffer_printf(&screen->line, "%zu running  ", running);
    jm_buffer_add(&screen->line, view->source);
    end_line(screen, BOLD);
    if (view->trouble)
        jm_buffer_printf(&screen->line, "%s: %s", view->jobs ? "Not current" : "Failed",
                         view->trouble);
    end_line(screen, BOLD);
}

static void add_job(struct screen *screen, struct json_object *job, int id_width)
{
    struct jm_buffer *line = &screen->line;
    jm_top_cell(line, -id_width, jm_json_text_or(job, "id", ""));
    jm_top_cell(line, -9, jm_json_get(job, "state") ? jm_short_outcome(job).text : "-");
    jm_top_cell(line, 7, jm_duration(jm_json_number(job, "wall_seconds")).text);
    jm_top_cell(line, 6, jm_amount(jm_json_number(job, "size")).text);
    jm_top_cell(line, 7, jm_percent(jm_json_number(job, "goodput_percent") / 100).text);
    jm_top_cell(line, -14, jm_json_text_or(jm_json_get(job, "top_finding"), "cause", "-"));
    size_t used = jm_width(jm_buffer_text(line)), columns = screen->view->columns;
    if (columns >= used + LEAST_COMMAND_WIDTH)
        jm_add_short_command(line,
                             jm_json_text_or(job, "command", jm_json_text_or(job, "error", "")),
                             columns - used);
}

static void add_jobs(struct screen *screen)
{
    const struct jm_top_view *view = screen->view;
    size_t count = jm_json_length(view->jobs), id_width = 4;
    size_t shown = view->rows ? view->rows / 4 : JOBS_WITHOUT_SCREEN;
    shown = shown < LEAST_JOB_ROWS ? LEAST_JOB_ROWS : shown;
    shown = shown > count ? count : shown;
    size_t first = view->chosen / shown * shown;
    first = first + shown > count ? count - shown : first;
    for (size_t i = 0; i < count; i++) {
        jm_add_printable(&screen->line, jm_json_text_or(jm_json_at(view->jobs, i), "id", ""));
        size_t width = jm_width(jm_buffer_text(&screen->line));
        jm_buffer_truncate(&screen->line, 0);
        id_width = width > id_width ? width : id_width;
    }
    id_width = id_width > MOST_ID_WIDTH ? MOST_ID_WIDTH : id_width;
    jm_buffer_printf(&screen->line, "  %-*s  %-9s  %7s  %6s  %7s  %-14s  ", (int)id_width, "Job",
                     "state", "time", "ranks", "goodput", "finding");
    if (view->columns >= screen->line.size + LEAST_COMMAND_WIDTH)
        jm_buffer_add(&screen->line, "command");
    end_line(screen, BOLD);
    for (size_t i = first; i < first + shown; i++) {
        jm_buffer_add(&screen->line, i == view->chosen ? "> " : "  ");
        add_job(screen, jm_json_at(view->jobs, i), (int)id_width);
        end_line(screen, i == view->chosen && !view->in_details ? INVERSE : PLAIN);
    }
    if (shown < count)
        jm_buffer_printf(&screen->line, "  (%zu to %zu of the latest %zu)", first + 1,
                         first + shown, count);
    end_line(screen, PLAIN);
}

/* Returns how many lines are below the screen. */
static size_t add_details(struct screen *screen, size_t *scroll)
{
    const struct jm_top_view *view = screen->view;
    struct jm_buffer text = {0};
    jm_top_details(view, &text);
    size_t count = 0,
           room = view->rows > screen->used_rows ? view->rows - screen->used_rows - 1 : 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    room = view->rows && room < count ? room : count;
    *scroll = *scroll > count - room ? count - room : *scroll;
    const char *at = jm_buffer_text(&text);
    for (size_t i = 0; i < *scroll + room; i++, at = strchr(at, '\n') + 1) {
        if (i < *scroll)
            continue;
        bool is_heading = *at == '\t';
        jm_buffer_append(&screen->line, at + is_heading, strcspn(at + is_heading, "\n"));
        end_line(screen, i == *scroll && view->in_details ? INVERSE : is_heading ? BOLD : PLAIN);
    }
    jm_drop_scratch(screen->out, &text);
    return count - room - *scroll;
}

void jm_top_render(struct jm_top_view *view, struct jm_buffer *out)
{
    struct screen screen = {view, .out = out};
    size_t below = 0;
    add_header(&screen);
    if (jm_json_length(view->jobs)) {
        add_jobs(&screen);
        below = add_details(&screen, &view->scroll);
    } else if (!view->trouble) {
        jm_buffer_add(&screen.line, view->jobs
                                        ? "No jobs yet; measure one with: jobmeter run -- COMMAND"
                                        : "Reading...");
        end_line(&screen, PLAIN);
    }
    while (screen.used_rows + 1 < view->rows)
        end_line(&screen, PLAIN);
    jm_buffer_printf(&screen.line, "q quit  Up/Down %s  Tab %s  PgUp/PgDn  s sort ranks",
                     view->in_details ? "scroll" : "choose", view->in_details ? "jobs" : "details");
    if (below)
        jm_buffer_printf(&screen.line, "  (%zu more lines)", below);
    if (view->rows)
        end_line(&screen, INVERSE);
    jm_drop_scratch(out, &screen.line);
}
