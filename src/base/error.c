#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void jm_error_set(struct jm_error *err, const char *format, ...)
{
    if (!err)
        return;
    int saved = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    errno = saved;
}

int jm_fail_errno(struct jm_error *err, const char *format, ...)
{
    int code = errno > 0 ? errno : EIO;
    if (!err)
        return -code;
    char what[sizeof err->message - 64];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    return jm_fail(err, -code, "%s: %s", what, strerror(code));
}
