#include "collect/kube/pick.h"

#include <math.h>

#include "formats/timestamp.h"

static const struct jm_scanned nothing = {JM_SCANNED_NULL, "", 0, NAN};

struct jm_scanned jm_pick_whole(const char *text, size_t size)
{
    return (struct jm_scanned){JM_SCANNED_OBJECT, text, size, NAN};
}

struct jm_json_scan jm_pick_each(struct jm_scanned value)
{
    return jm_json_scan_open(value.text, value.type >= JM_SCANNED_OBJECT ? value.size : 0);
}

bool jm_pick(struct jm_scanned object, const struct jm_pick *picks)
{
    for (const struct jm_pick *pick = picks; pick->key; pick++)
        *pick->value = nothing;
    struct jm_json_scan scan = jm_pick_each(object);
    for (struct jm_scanned key, value; jm_json_scan_next(&scan, &key, &value);)
        for (const struct jm_pick *pick = picks; pick->key; pick++)
            if (*key.text == *pick->key && jm_scanned_is(&key, pick->key))
                *pick->value = value;
    return !scan.failed && scan.closer == '}';
}

struct jm_scanned jm_pick_path(struct jm_scanned object, const char *path)
{
    size_t length = strcspn(path, ".");
    struct jm_json_scan scan = jm_pick_each(length ? object : nothing);
    for (struct jm_scanned key, value; jm_json_scan_next(&scan, &key, &value);)
        if (key.size == length && memcmp(key.text, path, length) == 0)
            return path[length] ? jm_pick_path(value, path + length + 1) : value;
    return nothing;
}

void jm_pick_text(struct jm_scanned value, char *to, size_t size)
{
    jm_scanned_copy(value.type == JM_SCANNED_STRING ? &value : &nothing, to, size);
}

int jm_pick_count(struct jm_scanned value, int otherwise)
{
    double number = jm_scanned_number(&value);
    return number >= 0 ? (int)fmin(number, 1e9) : otherwise;
}

double jm_pick_time(struct jm_scanned value)
{
    double seconds;
    return value.size > 0 && jm_scan_date(value.text, value.text + value.size, &seconds) ? seconds
                                                                                         : 0;
}
