#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/cli.h"
#include "loop/log.h"

static _Thread_local struct jm_error *diverted;

void jm_cli_divert_warnings(struct jm_error *to)
{
    diverted = to;
}

void jm_cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (diverted)
        vsnprintf(diverted->message, sizeof diverted->message, format, args);
    else
        jm_log_list(format, args);
    va_end(args);
}

int jm_cli_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_log_list(format, args);
    va_end(args);
    return JM_EXIT_FAILURE;
}

int jm_cli_misuse(const struct jm_args *args, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    jm_log_list(format, values);
    va_end(values);
    fprintf(stderr, "Usage: jobmeter %s %s\nSee jobmeter %s --help.\n", args->command->name,
            args->command->usage, args->command->name);
    return JM_EXIT_USAGE;
}

int jm_cli_print(struct jm_buffer *out)
{
    int rc = jm_buffer_status(out);
    if (rc == 0)
        rc = jm_write_all(STDOUT_FILENO, out->data, out->size);
    jm_buffer_free(out);
    return rc < 0 ? jm_cli_fail("cannot write the output: %s", strerror(-rc)) : JM_EXIT_OK;
}
