#include "report/page.h"

#include <errno.h>
#include <string.h>

#include "formats/gzip.h"

#define PAGE_SIZE_MAX (16 << 20)
#define DATA_TAG "<script type=\"application/json\" id=\"saved\">"

/* In JSON a '<' can only be inside a string, and without one no text can end the element. */
static void add_json(struct jm_buffer *out, const char *json)
{
    for (const char *less; (less = strchr(json, '<')); json = less + 1) {
        jm_buffer_append(out, json, (size_t)(less - json));
        jm_buffer_add(out, "\\u003c");
    }
    jm_buffer_add(out, json);
}

int jm_web_page_write(const char *json, struct jm_buffer *out, struct jm_error *err)
{
    if (jm_web_page.gzip_size == 0)
        return jm_fail(err, -ENOTSUP, "%s", JM_HOW_TO_GET_THE_PAGE);
    struct jm_buffer page = {0};
    int rc = jm_gunzip(jm_web_page.gzip, jm_web_page.gzip_size, PAGE_SIZE_MAX, &page, err);
    const char *rest = jm_buffer_text(&page), *tag = strstr(rest, DATA_TAG);
    if (json && tag) {
        size_t head = (size_t)(tag - rest) + strlen(DATA_TAG);
        jm_buffer_append(out, rest, head);
        add_json(out, json);
        rest += head;
    }
    jm_buffer_add(out, rest);
    jm_buffer_free(&page);
    return rc == 0 && out->failed ? jm_fail(err, -ENOMEM, "no memory for the page") : rc;
}
