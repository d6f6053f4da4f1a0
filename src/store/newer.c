#include "store/newer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "formats/trace_frame.h"
#include "segment/entry_writer.h"
#include "store/hang_order.h"

/* How this version starts each text format. The last is the Python package's. */
static const char *const headers[] = {JM_EVENT_LOG_HEADER, JM_HANG_ORDER_HEADER,
                                      "{\"jobmeter_checkpoints\":1}\n"};

bool jm_is_newer_file(int folder, const char *name)
{
    char start[64] = "";
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start - 1);
    close(fd);
    for (size_t i = 0; i < JM_COUNT(headers); i++) {
        size_t title = strcspn(headers[i], "0123456789");
        if (strncmp(start, headers[i], title) == 0)
            return strtol(start + title, NULL, 10) > strtol(headers[i] + title, NULL, 10);
    }
    struct jm_trace_frame frame;
    return size > 0 && jm_trace_frame_parse(start, (size_t)size, &frame) != JM_TRACE_BAD &&
           frame.version > JM_TRACE_VERSION;
}
