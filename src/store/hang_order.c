#include "store/hang_order.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "store/archive.h"

#define DUE "\ndue "
#define RUN_LINE "run %" PRIu64 " %" PRId32 " %" PRIu64 "\n"
#define MAX_BYTES ((size_t)64 << 20)

void jm_hang_order_begin(struct jm_buffer *order, const char *message, double due_time)
{
    jm_buffer_truncate(order, 0);
    jm_buffer_add(order, JM_HANG_ORDER_HEADER);
    jm_add_printable(order, message);
    jm_buffer_printf(order, DUE "%.3f\n", due_time);
}

void jm_hang_order_add(struct jm_buffer *order, struct jm_process_id supervisor)
{
    jm_buffer_printf(order, RUN_LINE, supervisor.space, supervisor.pid, supervisor.start_ticks);
}

static const char *body_of(const struct jm_buffer *order)
{
    return jm_starts_with(jm_buffer_text(order), JM_HANG_ORDER_HEADER)
               ? order->data + strlen(JM_HANG_ORDER_HEADER)
               : "";
}

bool jm_hang_order_names(const struct jm_buffer *order, struct jm_process_id supervisor)
{
    char line[80];
    snprintf(line, sizeof line, "\n" RUN_LINE, supervisor.space, supervisor.pid,
             supervisor.start_ticks);
    return strstr(body_of(order), line);
}

void jm_hang_order_message(const struct jm_buffer *order, char *message, size_t size)
{
    jm_copy_text(message, size, body_of(order));
    message[strcspn(message, "\n")] = '\0';
}

double jm_hang_order_due_time(const struct jm_buffer *order)
{
    const char *line = strstr(body_of(order), DUE);
    return line ? strtod(line + strlen(DUE), NULL) : 0;
}

static int order_path(const char *state_dir, const char *job_id, const char *launch,
                      char path[PATH_MAX])
{
    char dir[PATH_MAX];
    int rc = jm_archive_job_dir(state_dir, job_id, dir, sizeof dir);
    return rc < 0 ? rc : jm_path(path, PATH_MAX, "%s/%s.hang", dir, launch);
}

int jm_hang_order_save(const char *state_dir, const char *job_id, const char *launch,
                       const struct jm_buffer *order)
{
    char path[PATH_MAX];
    int rc = order_path(state_dir, job_id, launch, path);
    return rc < 0 ? rc : jm_archive_replace(state_dir, path, order->data, order->size, NULL);
}

int jm_hang_order_load(const char *state_dir, const char *job_id, const char *launch,
                       struct jm_buffer *out)
{
    char path[PATH_MAX];
    int rc = order_path(state_dir, job_id, launch, path);
    return rc < 0 ? rc : jm_read_file(path, MAX_BYTES, out, NULL);
}
