#include "collect/gpu/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/xid.h"

#define ECHO_SECONDS 10
#define READS_MAX 1000
#define LINE_BYTES_MAX 8192

void jm_kernel_log_open(struct jm_kernel_log *log, const char *root)
{
    char path[PATH_MAX];
    *log = (struct jm_kernel_log){.fd = -1};
    if (jm_path(path, sizeof path, "%s/dev/kmsg", root) == 0)
        log->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (log->fd >= 0)
        lseek(log->fd, 0, SEEK_END);
}

static void add_unless_echo(struct jm_kernel_log *log, struct jm_xid_echo heard,
                            struct jm_gpu_sample *sample)
{
    for (struct jm_xid_echo *echo = log->echoes; echo < log->echoes + JM_XID_ECHOES; echo++) {
        if (echo->from_log != heard.from_log && echo->xid.gpu == heard.xid.gpu &&
            echo->xid.code == heard.xid.code &&
            fabs(heard.xid.time - echo->xid.time) < ECHO_SECONDS) {
            echo->xid.time = 0;
            return;
        }
    }
    log->echoes[log->next_echo++ % JM_XID_ECHOES] = heard;
    if (sample->head.xid_count < JM_GPU_XIDS_MAX)
        sample->xids[sample->head.xid_count++] = heard.xid;
}

static void take_line(struct jm_kernel_log *log, const char *line, struct jm_gpu_sample *sample)
{
    struct jm_pci_address named, own;
    int code = jm_xid_line_parse(line, &named);
    for (size_t i = 0; code > 0 && i < sample->head.gpu_count; i++) {
        if (jm_pci_address_parse(sample->gpus[i].pci, &own) &&
            memcmp(&own, &named, sizeof own) == 0) {
            add_unless_echo(log, (struct jm_xid_echo){{(int)i, code, sample->head.time}, true},
                            sample);
            return;
        }
    }
}

static void read_lines(struct jm_kernel_log *log, struct jm_gpu_sample *sample)
{
    char bytes[LINE_BYTES_MAX];
    for (int i = 0; i < READS_MAX; i++) {
        ssize_t size = read(log->fd, bytes, sizeof bytes);
        if (size == 0 ||
            (size < 0 && errno != EPIPE)) /* That one only says that some were missed. */
            return;
        for (ssize_t k = 0; k < size; k++) {
            if (bytes[k] == '\n') {
                take_line(log, jm_buffer_text(&log->partial), sample);
                jm_buffer_truncate(&log->partial, 0);
            } else if (log->partial.size < LINE_BYTES_MAX) {
                jm_buffer_add_char(&log->partial, bytes[k]);
            }
        }
    }
}

void jm_kernel_log_read(struct jm_kernel_log *log, struct jm_gpu_sample *sample)
{
    if (log->fd < 0)
        return;
    struct jm_gpu_xid told[JM_GPU_XIDS_MAX];
    size_t count = sample->head.xid_count;
    memcpy(told, sample->xids, count * sizeof *told);
    /* The log's come first: it has the cause before the clean-up. */
    sample->head.xid_count = 0;
    read_lines(log, sample);
    for (size_t i = 0; i < count; i++)
        add_unless_echo(log, (struct jm_xid_echo){told[i], false}, sample);
}
