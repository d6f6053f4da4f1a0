#include "net/router.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "net/url.h"

/* A client that takes the server for a proxy sends the whole URL. */
static const char *skip_authority(const char *text)
{
    const char *authority = text[0] == '/' ? NULL : strstr(text, "://");
    return authority ? authority + 3 + strcspn(authority + 3, "/?") : text;
}

int jm_target_parse(const char *text, struct jm_target *out)
{
    *out = (struct jm_target){0};
    text = skip_authority(text);
    const char *end = strchrnul(text, '?');
    if (text[0] != '/' || strstr(end, "%00"))
        return -EINVAL;
    size_t size = (size_t)(end - text) + 1, length = 0;
    char *path = out->path = malloc(2 * size);
    if (!path)
        return -ENOMEM;
    char *segments = out->segments = path + size;
    for (; text < end; text++, length++) {
        path[length] = segments[length] = *text;
        if (*text == '/') {
            segments[length] = '\0';
        } else if (*text == '%') {
            int byte = jm_url_escaped_byte(text);
            if (byte <= 0)
                return -EINVAL;
            path[length] = segments[length] = (char)byte;
            text += 2;
        }
    }
    path[length] = segments[length] = '\0';
    out->length = length;
    return 0;
}

void jm_target_free(struct jm_target *target)
{
    free(target->path);
    *target = (struct jm_target){0};
}

static bool takes_the_rest(const char *pattern)
{
    return pattern[0] == '{' && strchr(pattern, '}')[-1] == '.';
}

static bool matches(const char *pattern, const struct jm_target *target, const char *params[2])
{
    size_t at = 0, count = 0;
    params[0] = params[1] = NULL;
    while (*pattern) {
        if (takes_the_rest(pattern)) {
            params[count] = target->path + at;
            return true;
        }
        if (*pattern == '{') {
            if (!target->segments[at])
                return false;
            params[count++] = target->segments + at;
            at += strlen(target->segments + at);
            pattern = strchr(pattern, '}') + 1;
        } else if (at == target->length) {
            if (*pattern++ != '/')
                return false;
        } else if (target->segments[at++] != (*pattern == '/' ? '\0' : *pattern)) {
            return false;
        } else {
            pattern++;
        }
    }
    return at == target->length || (at + 1 == target->length && !target->segments[at]);
}

const struct jm_route *jm_route_find(const struct jm_route *const *lists, unsigned method,
                                     const struct jm_target *target, const char *params[2],
                                     unsigned *allowed)
{
    *allowed = 0;
    for (; *lists; lists++) {
        for (const struct jm_route *route = *lists; route->pattern; route++) {
            if (!matches(route->pattern, target, params))
                continue;
            if (route->methods & method)
                return route;
            *allowed |= route->methods;
        }
    }
    return NULL;
}
