/* The fast path. A client sends the same body again and again, with other numbers. A *form* is such
 * a body, known by a fingerprint of all but its numbers, with the shape that the parser found. */
#ifndef JM_COLLECT_PUSH_FORMS_H
#define JM_COLLECT_PUSH_FORMS_H

#include "collect/push/change.h"
#include "formats/prometheus/protobuf.h"

/* In scratch memory. */
struct jm_gw_scan {
    uint64_t fingerprint[2];
    const struct jm_body_number *numbers;
    size_t count;
};

/* False if it has no form, as when a line that is no comment does not end in a number. */
bool jm_gw_scan_body(struct jm_gateway *gateway, const struct jm_push *push,
                     struct jm_gw_scan *out);

/* Gives the change its form, shape and values, if the form is known. */
bool jm_gw_form_recall(struct jm_gateway *gateway, const struct jm_gw_scan *scan,
                       struct jm_gw_change *change);
/* Gives a parsed change a new form, if it can. `offsets` are its values' in the body, or 0. */
void jm_gw_form_learn(struct jm_gateway *gateway, const struct jm_gw_scan *scan,
                      const uint32_t *offsets, struct jm_gw_change *change);

/* Both accept NULL. */
struct jm_gw_form *jm_gw_form_share(struct jm_gw_form *form);
void jm_gw_form_release(struct jm_gateway *gateway, struct jm_gw_form *form);

#endif
