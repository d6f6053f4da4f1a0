/* Texts, families and series, each held once and counted. What gets one owns a reference, and gets
 * NULL without memory. Releasing accepts NULL. */
#ifndef JM_COLLECT_PUSH_NAMES_H
#define JM_COLLECT_PUSH_NAMES_H

#include "collect/push/state.h"

/* Zeroed memory that counts towards the limit. */
void *jm_gw_allocate(struct jm_gateway *gateway, size_t size);
void jm_gw_free(struct jm_gateway *gateway, void *memory, size_t size);

struct jm_gw_text *jm_gw_text_get(struct jm_gateway *gateway, const char *text);
void jm_gw_text_release(struct jm_gateway *gateway, struct jm_gw_text *text);

/* Takes no reference. */
struct jm_gw_family *jm_gw_family_find(const struct jm_gateway *gateway, const char *name);
struct jm_gw_family *jm_gw_family_get(struct jm_gateway *gateway, const char *name);
void jm_gw_family_release(struct jm_gateway *gateway, struct jm_gw_family *family);
void jm_gw_family_set_help(struct jm_gateway *gateway, struct jm_gw_family *family,
                           struct jm_gw_text *help);

/* What tells a series from the others of its family. */
struct jm_gw_identity {
    enum jm_metric_type type;
    struct jm_gw_bytes labels;
    unsigned flags;
    const double *bounds;
    size_t point_count;
};

struct jm_gw_identity jm_gw_identity_of(const struct jm_gw_series *series);
/* Without the type. */
void jm_gw_put_identity(struct jm_buffer *out, struct jm_gw_identity identity);
/* Gets the series that `in` names. 0, -EBADMSG or -ENOMEM. */
int jm_gw_take_series(struct jm_gateway *gateway, struct jm_gw_reader *in,
                      struct jm_gw_family *family, enum jm_metric_type type,
                      struct jm_gw_series **out);
void jm_gw_series_release(struct jm_gateway *gateway, struct jm_gw_series *series);

#endif
