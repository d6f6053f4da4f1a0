/* Where the API server is and how to be known to it. Reading may block. */
#ifndef JM_COLLECT_KUBE_CREDENTIALS_H
#define JM_COLLECT_KUBE_CREDENTIALS_H

#include "base/error.h"

/* All are allocated, and all but `server` may be NULL. */
struct jm_kube_credentials {
    char *server; /* With no slash at its end. */
    char *namespace;
    char *token;
    char *authorities, *certificate, *key; /* In PEM. */
    char *server_name;
};

/* `context` is NULL for the current one. Free `out` in any case. */
int jm_kubeconfig_read(const char *path, const char *context, struct jm_kube_credentials *out,
                       struct jm_error *err);

/* A pod's own, from its service account's folder. `host` and `port` are the values of
 * KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT, or NULL. */
int jm_kube_account_read(const char *dir, const char *host, const char *port,
                         struct jm_kube_credentials *out, struct jm_error *err);

void jm_kube_credentials_free(struct jm_kube_credentials *credentials);

#endif
