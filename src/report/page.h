/* The web page, built from web/ into one HTML file that holds its script and its style. */
#ifndef JM_REPORT_PAGE_H
#define JM_REPORT_PAGE_H

#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

#define JM_HOW_TO_GET_THE_PAGE                                                                   \
    "this jobmeter was built without its web page. To get it, install Node.js 18 or later with " \
    "npm, and build again where npm can reach its registry: scripts/build, or pip install ."

struct jm_web_page {
    const unsigned char *gzip;
    size_t gzip_size;   /* 0 in a build without the page. */
    const char *policy; /* Its Content-Security-Policy. */
    const char *tag;    /* Its ETag. */
};

extern const struct jm_web_page jm_web_page;

/* Appends the page. With `json`, it shows that in place of asking a daemon. -ENOTSUP or -ENOMEM. */
int jm_web_page_write(const char *json, struct jm_buffer *out, struct jm_error *err);

#endif
