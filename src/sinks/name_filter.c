#include "sinks/name_filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "formats/prometheus.h"

#define SEPARATORS ", \t\n"
#define ALLOWED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:*?"

int jm_name_filter_check(const char *filter, struct jm_error *err)
{
    if (filter[strspn(filter, ALLOWED SEPARATORS)] || !filter[strspn(filter, SEPARATORS)])
        return jm_fail(err, -EINVAL,
                       "give names of series between commas, as in goodput_time,gpu_*");
    return 0;
}

bool jm_name_filter_takes(const char *filter, const char *name)
{
    char pattern[JM_NAME_BYTES_MAX + 1];
    while (*(filter += strspn(filter, SEPARATORS))) {
        size_t length = strcspn(filter, SEPARATORS);
        jm_copy_text(pattern, length < sizeof pattern ? length + 1 : sizeof pattern, filter);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        filter += length;
    }
    return false;
}
