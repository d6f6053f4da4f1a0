/* A probe as the config or --probe gives it. */
#ifndef JM_AGENT_DAEMON_PROBES_SPEC_H
#define JM_AGENT_DAEMON_PROBES_SPEC_H

#include "formats/yaml_tree.h"
#include "net/address.h"

#define JM_PROBES_MAX 256
#define JM_PROBE_SECONDS_MIN 0.01
#define JM_PROBE_SECONDS_MAX 86400

/* What is checked, and how. Each pointer may be NULL, and each number of seconds NAN. */
struct jm_check_spec {
    char *url;
    const char **argv; /* A command that is run in place of a request. Ends with NULL. */
    const char *method, *body, *contains, *lacks, *ca_file;
    const char **headers; /* As jm_fetch has them. */
    const struct jm_yaml *status;
    double interval_seconds, timeout_seconds, limit_seconds;
};

/* A service or a host behind the probe. */
struct jm_upstream_spec {
    struct jm_address address;  /* With a port of 0 for a whole host. */
    struct jm_check_spec check; /* It is checked only if it has a URL. */
};

struct jm_probe_spec {
    struct jm_yaml source; /* The texts point into it. */
    char *name;
    char *public_url;          /* Without a password, or NULL. */
    struct jm_address address; /* Where the URL is served. */
    const char *severity;
    struct jm_check_spec check;
    struct jm_upstream_spec *upstreams;
    size_t upstream_count;
};

/* From a URL or a map. Fails with -EINVAL, setting `*line`, or -ENOMEM. Free `out` in any case. */
int jm_probe_spec_parse(const struct jm_yaml *value, struct jm_probe_spec *out, size_t *line,
                        struct jm_error *err);
void jm_probe_spec_free(struct jm_probe_spec *spec);

bool jm_check_accepts(const struct jm_check_spec *spec, int status);

#endif
