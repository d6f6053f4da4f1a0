#include "loop/log.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define QUIET_NS (60 * JM_NS_PER_SECOND)

void jm_log_list(const char *format, va_list args)
{
    char message[2048];
    vsnprintf(message, sizeof message, format, args);
    struct jm_buffer line = {0};
    jm_buffer_add(&line, "jobmeter: ");
    jm_add_printable(&line, message);
    jm_buffer_add_char(&line, '\n');
    jm_write_all(STDERR_FILENO, line.data, line.size);
    jm_buffer_free(&line);
}

void jm_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    jm_log_list(format, args);
    va_end(args);
}

static bool is_due(const char *format)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        const char *format;
        int64_t quiet_until_ns;
    } recent[64];
    int64_t now_ns = jm_monotonic_ns();
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    for (size_t i = 0; i < JM_COUNT(recent) && recent[slot].format != format; i++)
        if (recent[i].format == format || recent[i].quiet_until_ns < recent[slot].quiet_until_ns)
            slot = i;
    bool due = recent[slot].format != format || now_ns >= recent[slot].quiet_until_ns;
    if (due) {
        recent[slot].format = format;
        recent[slot].quiet_until_ns = now_ns + QUIET_NS;
    }
    pthread_mutex_unlock(&lock);
    return due;
}

void jm_log_rarely(const char *format, ...)
{
    if (!is_due(format))
        return;
    va_list args;
    va_start(args, format);
    jm_log_list(format, args);
    va_end(args);
}
