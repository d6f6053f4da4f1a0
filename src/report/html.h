/* A job's page as one file that needs no daemon. */
#ifndef JM_REPORT_HTML_H
#define JM_REPORT_HTML_H

#include "report/view.h"

/* At about 30 kB each, they leave the file small enough to mail. */
#define JM_HTML_TRACES 128

/* The series whose traces the view lacks and the file should have: that of its `period`, the
 * job's own, those that jobmeter keeps of it, the node's. The view owns the names. Returns how
 * many. */
size_t jm_html_wanted_series(struct json_object *view, const char *names[JM_HTML_TRACES]);

/* Appends the file. -ENOTSUP in a build without the page, or -ENOMEM. */
int jm_html_write(struct json_object *view, struct jm_buffer *out, struct jm_error *err);

#endif
