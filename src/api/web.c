/* The web page. */
#include <string.h>

#include "api/api.h"
#include "report/page.h"

static void get_page(struct jm_request *request)
{
    /* The page holds no data, so it is also the body of the 401, and asks for the token. */
    int status = request->lacks_token ? 401 : 200;
    if (jm_web_page.gzip_size == 0) {
        jm_reply_text(request, status, "The API is at /api/v1/openapi.json, but %s\n",
                      JM_HOW_TO_GET_THE_PAGE);
        return;
    }
    jm_reply_header(request, "Content-Security-Policy", jm_web_page.policy);
    jm_reply_header(request, "Referrer-Policy", "no-referrer");
    jm_reply_header(request, "Cache-Control", "no-cache");
    jm_reply_header(request, "ETag", jm_web_page.tag);
    const char *held = jm_request_header(request, "If-None-Match");
    if (status == 200 && held && strstr(held, jm_web_page.tag)) {
        jm_reply(request, 304, NULL, NULL);
        return;
    }
    struct jm_buffer body = {0};
    if (jm_request_accepts_gzip(request)) {
        jm_buffer_append(&body, jm_web_page.gzip, jm_web_page.gzip_size);
        jm_reply_zipped(request, status, "text/html; charset=utf-8", &body);
    } else {
        body.failed = jm_web_page_write(NULL, &body, NULL) < 0;
        jm_reply(request, status, "text/html; charset=utf-8", &body);
    }
}

const struct jm_route jm_routes_web[] = {
    {JM_GET, "/", JM_ACCESS_PAGE, get_page, "The web page",
     "\"responses\":{" JM_OPENAPI_REPLY(
         200, "One file", JM_OPENAPI_CONTENT("text/html", "{\"type\":\"string\"}")) "}"},
    {0},
};
