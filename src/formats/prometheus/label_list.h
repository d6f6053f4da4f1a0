/* A series' labels while they are being changed. */
#ifndef JM_FORMATS_PROMETHEUS_LABEL_LIST_H
#define JM_FORMATS_PROMETHEUS_LABEL_LIST_H

#include "formats/prometheus.h"
#include "metrics/series.h"

/* Start it with either of the first two functions. Those that return false have found no room, or
 * no series. It copies no text but a key's. */
struct jm_label_list {
    struct jm_label items[3 * JM_LABELS_MAX]; /* Sorted by name. */
    size_t count;
    size_t used;
    char text[2 * JM_SERIES_KEY_MAX];
};

bool jm_label_list_set(struct jm_label_list *list, const struct jm_label *labels, size_t count);
/* Reads a key as in metrics/series.h. Labels with an empty value are left out. */
bool jm_label_list_read(struct jm_label_list *list, const char *key, const char **name);

/* NULL if it is absent. */
const char *jm_label_list_get(const struct jm_label_list *list, const char *name);
/* A label by that name becomes exported_NAME, as in Prometheus. */
bool jm_label_list_vacate(struct jm_label_list *list, const char *name);
/* Vacates the name, unless it has that very value. */
bool jm_label_list_put(struct jm_label_list *list, const char *name, const char *value);

#endif
