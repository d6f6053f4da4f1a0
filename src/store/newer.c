#include "store/newer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/trace_frame.h"

/* Each is followed by its format's version. */
static const struct {
    const char *start;
    long version;
} headers[] = {
    {"{\"jobmeter_events\":", 1},
    {"{\"jobmeter_checkpoints\":", 1},
    {"jobmeter-hang ", 1},
};

bool jm_is_newer_file(int folder, const char *name)
{
    char start[64] = "";
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start - 1);
    close(fd);
    for (size_t i = 0; i < JM_COUNT(headers); i++)
        if (jm_starts_with(start, headers[i].start))
            return strtol(start + strlen(headers[i].start), NULL, 10) > headers[i].version;
    struct jm_trace_frame frame;
    return size > 0 && jm_trace_frame_parse(start, (size_t)size, &frame) != JM_TRACE_BAD &&
           frame.version > JM_TRACE_VERSION;
}
