/* Prometheus bodies, for tests of what reads and writes them. */
#ifndef TESTS_SUPPORT_PAGES_H
#define TESTS_SUPPORT_PAGES_H

#include "formats/prometheus.h"

/* Fails the test with the parser's message. */
struct jm_families page_parse(enum jm_wire_format format, const char *body, size_t size);
/* Appends the family, with all of its metrics. OpenMetrics' closing line is the caller's. */
void page_write_family(enum jm_wire_format format, const struct jm_family *family,
                       struct jm_buffer *out);
/* A whole body. The caller frees it. */
struct jm_buffer page_write(enum jm_wire_format format, const struct jm_families *families);
/* The body in the text form. It lasts until the next call. */
const char *page_as_text(enum jm_wire_format format, const char *body, size_t size);

#endif
