#include "metrics/key.h"

#include <string.h>

const char *jm_key_label(const char *key, const char *name, struct jm_buffer *out)
{
    size_t length = strlen(name);
    for (const char *at = strchr(key, '{'); at && (*at == '{' || *at == ',');) {
        bool wanted = strncmp(++at, name, length) == 0 && at[length] == '=';
        if (!(at = strchr(at, '"')))
            break;
        jm_buffer_truncate(out, 0);
        for (at++; *at && *at != '"'; at++) {
            bool escaped = *at == '\\' && at[1];
            at += escaped;
            if (wanted)
                jm_buffer_append(out, escaped && *at == 'n' ? "\n" : at, 1);
        }
        if (wanted)
            return jm_buffer_text(out);
        at += *at == '"';
    }
    return NULL;
}
