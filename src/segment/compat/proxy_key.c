#include "segment/compat/proxy_key.h"

#include <errno.h>
#include <string.h>

/* Spelled out, since isalnum follows the job's locale. */
#define DIGITS "0123456789"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:" DIGITS

static int mend(const char *name, size_t end, char *key, struct jm_error *err)
{
    char mended[JM_SERIES_NAME_SIZE] = "_";
    size_t start = strspn(name, DIGITS) > 0, length = strlen(name);
    if (start + length >= sizeof mended)
        return jm_fail(err, -ENAMETOOLONG, "it is longer than %zu bytes", sizeof mended - 1);
    memcpy(mended + start, name, length + 1);
    for (size_t i = start; i < start + end; i++)
        if (!strchr(NAME_BYTES, mended[i]))
            mended[i] = '_';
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
