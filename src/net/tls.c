#include "net/tls.h"

#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "formats/library.h"

/* clang-format off */
#define SSL_FUNCTIONS(X)                        \
    X(TLS_client_method)                        \
    X(SSL_CTX_new)                              \
    X(SSL_CTX_free)                             \
    X(SSL_CTX_ctrl)                             \
    X(SSL_CTX_set_verify)                       \
    X(SSL_CTX_set_default_verify_paths)         \
    X(SSL_CTX_load_verify_locations)            \
    X(SSL_new)                                  \
    X(SSL_free)                                 \
    X(SSL_ctrl)                                 \
    X(SSL_set1_host)                            \
    X(SSL_get0_param)                           \
    X(SSL_get_verify_result)                    \
    X(X509_VERIFY_PARAM_set1_ip_asc)            \
    X(X509_verify_cert_error_string)            \
    X(ERR_reason_error_string)                  \
    X(ERR_clear_error)
/* clang-format on */
JM_LIBRARY(ssl, JM_LIBRARY_SSL, SSL_FUNCTIONS)

/* clang-format off */
#define STREAM_FUNCTIONS(X)                     \
    X(bufferevent_openssl_socket_new)           \
    X(bufferevent_openssl_get_ssl)              \
    X(bufferevent_openssl_set_allow_dirty_shutdown)\
    X(bufferevent_get_openssl_error)
/* clang-format on */
JM_LIBRARY(streams, JM_LIBRARY_EVENT_OPENSSL, STREAM_FUNCTIONS)

struct jm_authorities {
    struct jm_authorities *next;
    SSL_CTX *context;
    char file[];
};

void jm_authorities_free(struct jm_authorities *authorities)
{
    for (struct jm_authorities *next; authorities; authorities = next) {
        next = authorities->next;
        ssl.SSL_CTX_free(authorities->context);
        free(authorities);
    }
}

static SSL_CTX *context_for(struct jm_authorities **list, const char *file)
{
    for (const struct jm_authorities *known = *list; known; known = known->next)
        if (strcmp(known->file, file) == 0)
            return known->context;
    size_t size = strlen(file) + 1;
    struct jm_authorities *added = calloc(1, sizeof *added + size);
    SSL_CTX *context = added ? (added->context = ssl.SSL_CTX_new(ssl.TLS_client_method())) : NULL;
    if (!context || (*file ? ssl.SSL_CTX_load_verify_locations(context, file, NULL)
                           : ssl.SSL_CTX_set_default_verify_paths(context)) != 1) {
        jm_authorities_free(added);
        ssl.ERR_clear_error();
        return NULL;
    }
    ssl.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    memcpy(added->file, file, size);
    added->next = *list;
    *list = added;
    return context;
}

static bool expect_host(SSL *session, const char *host)
{
    if (ssl.X509_VERIFY_PARAM_set1_ip_asc(ssl.SSL_get0_param(session), host) == 1)
        return true;
    ssl.ERR_clear_error();
    return ssl.SSL_set1_host(session, host) == 1 &&
           ssl.SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                        (void *)host) == 1;
}

int jm_tls_open(struct jm_authorities **authorities, struct jm_loop *loop, const char *host,
                const char *ca_file, struct bufferevent **out, struct jm_error *err)
{
    int rc = load_ssl(err);
    if (rc < 0 || (rc = load_streams(err)) < 0)
        return rc;
    SSL_CTX *context = context_for(authorities, ca_file);
    if (!context)
        return jm_fail(err, -EINVAL, "cannot read certificates from %s",
                       *ca_file ? ca_file : "the system");
    SSL *session = ssl.SSL_new(context);
    if (!session || !expect_host(session, host)) {
        ssl.SSL_free(session);
        return jm_fail(err, -EINVAL, "cannot start TLS for that host");
    }
    *out = streams.bufferevent_openssl_socket_new(
        jm_loop_base(loop), -1, session, BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE);
    if (!*out)
        return jm_fail(err, -ENOMEM, "no memory for TLS");
    streams.bufferevent_openssl_set_allow_dirty_shutdown(*out, 1);
    return 0;
}

const char *jm_tls_failure(struct bufferevent *stream)
{
    long verified = ssl.SSL_get_verify_result(streams.bufferevent_openssl_get_ssl(stream));
    if (verified != X509_V_OK)
        return ssl.X509_verify_cert_error_string(verified);
    for (unsigned long code; (code = streams.bufferevent_get_openssl_error(stream));)
        if (ERR_GET_LIB(code) == ERR_LIB_SSL)
            return ssl.ERR_reason_error_string(code);
    return NULL;
}
