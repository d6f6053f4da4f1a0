#include "segment/compat/proxy_key.h"

#include <errno.h>
#include <string.h>

/* Spelled out, since isalnum follows the job's locale. */
#define DIGITS "0123456789"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:" DIGITS

static int mend(const char *name, size_t end, char *key, struct jm_error *err)
{
    static const char hex[] = "0123456789abcdef";
    char mended[JM_SERIES_NAME_SIZE + 2] = "_";
    size_t size = strspn(name, DIGITS) > 0;
    for (size_t i = 0; name[i]; i++) {
        unsigned char byte = (unsigned char)name[i];
        if (size + 1 >= JM_SERIES_NAME_SIZE)
            return jm_fail(err, -ENAMETOOLONG, "it is longer than %d bytes",
                           JM_SERIES_NAME_SIZE - 1);
        if (i >= end || strchr(NAME_BYTES, byte)) {
            mended[size++] = name[i];
            continue;
        }
        mended[size++] = '_';
        /* Or all names of one length in another script would be the same. */
        if (byte >= 0x80) {
            mended[size++] = hex[byte >> 4];
            mended[size++] = hex[byte & 15];
        }
    }
    mended[size] = '\0';
    return jm_series_name_canonical(mended, key, JM_SERIES_NAME_SIZE, err);
}

int jm_proxy_key(const char *name, char key[JM_SERIES_NAME_SIZE], struct jm_error *err)
{
    int rc = jm_series_name_canonical(name, key, JM_SERIES_NAME_SIZE, err);
    if (rc != -EINVAL || !name)
        return rc;
    /* Labels that are sound stay labels. */
    rc = mend(name, strcspn(name, "{"), key, err);
    return rc == -EINVAL ? mend(name, strlen(name), key, err) : rc;
}
