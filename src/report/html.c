#include "report/html.h"

#include <errno.h>

#include "base/text.h"
#include "report/page.h"

enum {
    OWN,
    OF_THE_JOB,
    OF_THE_NODE,
};

static int owner_of(const char *name)
{
    if (!jm_starts_with(name, "jobmeter_"))
        return OWN;
    return jm_starts_with(name, "jobmeter_node_") ? OF_THE_NODE : OF_THE_JOB;
}

size_t jm_html_wanted_series(struct json_object *view, const char *names[JM_HTML_TRACES])
{
    struct json_object *series = jm_json_get(view, "series"), *held = jm_json_get(view, "traces");
    const char *periodic = jm_json_text(jm_json_get(view, "period"), "metric");
    size_t count = 0;
    if (periodic && !jm_json_get(held, periodic))
        names[count++] = periodic;
    for (int owner = OWN; owner <= OF_THE_NODE; owner++) {
        for (size_t i = 0; i < jm_json_length(series) && count < JM_HTML_TRACES; i++) {
            const char *name = jm_json_text(jm_json_at(series, i), "name");
            if (name && owner_of(name) == owner && !jm_json_get(held, name))
                names[count++] = name;
        }
    }
    return count;
}

int jm_html_write(struct json_object *view, struct jm_buffer *out, struct jm_error *err)
{
    const char *json = json_object_to_json_string_ext(view, JSON_C_TO_STRING_PLAIN);
    if (!json || jm_json_status() < 0)
        return jm_fail(err, -ENOMEM, "no memory for the report");
    return jm_web_page_write(json, out, err);
}
