/* This process's series, by name and by number. The caller holds the client's lock. */
#ifndef JM_CLIENT_REGISTRY_H
#define JM_CLIENT_REGISTRY_H

#include "base/map.h"
#include "segment/values_writer.h"

#define JM_CLIENT_SERIES_MAX 200000

/* It is never freed, and only `written`'s place ever changes. */
struct jm_client_series {
    size_t id; /* From 1. */
    struct jm_written_series written;
    double bounds[]; /* The key and the help follow. */
};

/* All zeroes is empty. */
struct jm_registry {
    struct jm_values_writer writer;
    struct jm_client_series **series; /* By id, less one. */
    size_t count;
    struct jm_map by_key;
    struct jm_map by_family; /* The name without labels, to a series that has it. */
    bool has_refused;
};

/* Finds or adds the series, whose key need not be canonical and whose help may be NULL. Where it
 * gives NULL, it leaves a note for the report. */
struct jm_client_series *jm_registry_get(struct jm_registry *registry,
                                         const struct jm_definition *wanted);

#endif
