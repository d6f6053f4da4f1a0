/* Each piece is a file of one job: a profile, a trace, or a profile of the Metric Proxy. Checksums
 * are made good first, since no search would hit on them. */
#include <json.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/compat/proxy_profile.h"
#include "formats/profile_file.h"
#include "formats/record.h"
#include "formats/trace_file.h"
#include "fuzz/targets.h"
#include "report/report.h"

#define CHECKSUM "@00000000 "

static void seal_records(const char *data, size_t size, struct jm_buffer *out)
{
    for (size_t at = 0, length, skip = strlen(CHECKSUM); at < size; at += length + 1) {
        const char *newline = memchr(data + at, '\n', size - at);
        length = newline ? (size_t)(newline - data) - at : size - at;
        if (length <= skip || data[at] != '@') {
            jm_buffer_append(out, data + at, length);
            continue;
        }
        size_t start = jm_record_begin(out, "");
        jm_buffer_append(out, data + at + skip, length - skip);
        jm_record_end(out, start);
    }
}

static void render(const struct jm_live_part *parts, size_t count)
{
    struct jm_report_source source = {.job_id = "a", .live_parts = parts, .live_part_count = count};
    struct json_object *report;
    if (jm_report_build(&source, JM_REPORT_WHOLE, 1798219480, &report, NULL) < 0)
        return;
    struct jm_buffer text = {0};
    jm_report_text(report, false, &text);
    jm_report_text(report, true, &text);
    assert_null(strchr(jm_buffer_text(&text), '\x1b'));
    jm_buffer_free(&text);
    json_object_put(report);
}

/* Frames lie between bytes of 0xfe, and the first byte of each holds its flags. */
static void decode_frames(const char *data, size_t size)
{
    struct jm_trace_decoder decoder = {0};
    struct jm_trace_columns columns = {.max_bytes = 1 << 16};
    struct jm_trace_frame frame;
    for (size_t at = 0; at < size; at += jm_trace_frame_skip(data + at, size - at))
        if (jm_trace_frame_parse(data + at, size - at, &frame) == JM_TRACE_WHOLE)
            jm_trace_decode(&decoder, &columns, &frame);
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *mark = memchr(data + at, 0xfe, size - at);
        length = mark ? (size_t)(mark - data) - at : size - at;
        if (!length)
            continue;
        frame = (struct jm_trace_frame){JM_TRACE_VERSION, data[at] & 7, 0,
                                        (const unsigned char *)data + at + 1, length - 1};
        jm_trace_decode(&decoder, &columns, &frame);
    }
    jm_trace_decoder_free(&decoder);
    jm_trace_columns_free(&columns);
}

void fuzz_archive(const char *data, size_t size)
{
    struct jm_live_part parts[] = {{.name = "1.a"}, {.name = "1.b"}, {.name = "2.a"}};
    size_t count = 0;
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);) {
        if (p.size && p.piece[0] == '{') {
            struct jm_proxy_profile foreign;
            jm_proxy_profile_parse(p.piece, p.size, &foreign, NULL);
            jm_proxy_profile_free(&foreign);
        } else if (p.size && p.piece[0] == '@' && count < JM_COUNT(parts)) {
            struct jm_buffer file = {0};
            seal_records(p.piece, p.size, &file);
            jm_profile_init(&parts[count].profile);
            jm_profile_decode(jm_buffer_text(&file), file.size, &parts[count++].profile, NULL);
            jm_buffer_free(&file);
        } else {
            decode_frames(p.piece, p.size);
        }
    }
    if (count)
        render(parts, count);
    while (count)
        jm_profile_free(&parts[--count].profile);
}
