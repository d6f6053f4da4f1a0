#include "net/tls.h"

#include <errno.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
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
    X(SSL_CTX_get_cert_store)                   \
    X(SSL_CTX_use_certificate)                  \
    X(SSL_CTX_use_PrivateKey)                   \
    X(SSL_CTX_check_private_key)                \
    X(X509_STORE_add_cert)                      \
    X(X509_free)                                \
    X(EVP_PKEY_free)                            \
    X(PEM_read_bio_X509)                        \
    X(PEM_read_bio_PrivateKey)                  \
    X(BIO_new_mem_buf)                          \
    X(BIO_free)                                 \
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
    uint64_t keys_hash;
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

struct jm_tls_keys *jm_tls_keys_copy(const struct jm_tls_keys *keys)
{
    const char *texts[] = {keys->authorities, keys->certificate, keys->key, keys->server_name};
    size_t size = sizeof *keys;
    for (size_t i = 0; i < JM_COUNT(texts); i++)
        size += texts[i] ? strlen(texts[i]) + 1 : 0;
    struct jm_tls_keys *copy = malloc(size);
    if (!copy)
        return NULL;
    char *at = (char *)(copy + 1);
    for (size_t i = 0; i < JM_COUNT(texts); i++) {
        if (!texts[i])
            continue;
        size_t length = strlen(texts[i]) + 1;
        texts[i] = memcpy(at, texts[i], length);
        at += length;
    }
    *copy = (struct jm_tls_keys){texts[0], texts[1], texts[2], texts[3]};
    return copy;
}

uint64_t jm_tls_keys_hash(const struct jm_tls_keys *keys)
{
    if (!keys)
        return 0;
    const char *texts[] = {keys->authorities, keys->certificate, keys->key, keys->server_name};
    uint64_t hash = 0;
    for (size_t i = 0; i < JM_COUNT(texts); i++)
        hash = jm_hash_text(texts[i] ? texts[i] : "", hash + 1);
    return hash;
}

static bool trust(SSL_CTX *context, const char *file, const char *pem)
{
    if (!pem)
        return (*file ? ssl.SSL_CTX_load_verify_locations(context, file, NULL)
                      : ssl.SSL_CTX_set_default_verify_paths(context)) == 1;
    BIO *text = ssl.BIO_new_mem_buf(pem, -1);
    bool any = false;
    for (X509 *next; text && (next = ssl.PEM_read_bio_X509(text, NULL, NULL, ""));) {
        any |= ssl.X509_STORE_add_cert(ssl.SSL_CTX_get_cert_store(context), next) == 1;
        ssl.X509_free(next);
    }
    ssl.BIO_free(text);
    return any;
}

/* The empty password keeps OpenSSL from asking at the terminal. */
static bool identify(SSL_CTX *context, const struct jm_tls_keys *keys)
{
    BIO *text = ssl.BIO_new_mem_buf(keys->certificate, -1);
    size_t count = 0;
    for (X509 *next; text && (next = ssl.PEM_read_bio_X509(text, NULL, NULL, ""));) {
        if (count++ == 0)
            ssl.SSL_CTX_use_certificate(context, next);
        else
            ssl.SSL_CTX_ctrl(context, SSL_CTRL_CHAIN_CERT, 1, next);
        ssl.X509_free(next);
    }
    ssl.BIO_free(text);
    text = ssl.BIO_new_mem_buf(keys->key ? keys->key : "", -1);
    EVP_PKEY *key = text ? ssl.PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    bool ok = key && ssl.SSL_CTX_use_PrivateKey(context, key) == 1 &&
              ssl.SSL_CTX_check_private_key(context) == 1;
    ssl.EVP_PKEY_free(key);
    ssl.BIO_free(text);
    return ok;
}

static int load_keys(SSL_CTX *context, const char *file, const struct jm_tls_keys *keys,
                     struct jm_error *err)
{
    const char *pem = keys ? keys->authorities : NULL;
    int rc = 0;
    if (!trust(context, file, pem))
        rc = jm_fail(err, -EINVAL, "cannot read certificates from %s",
                     pem     ? "the given authority"
                     : *file ? file
                             : "the system");
    else if (keys && keys->certificate && !identify(context, keys))
        rc = jm_fail(err, -EINVAL, "the client's certificate and key are not a pair in plain PEM");
    ssl.ERR_clear_error();
    return rc;
}

/* New keys replace the last, as when a certificate is rotated. A session holds its own context. */
static void forget_keys(struct jm_authorities **list)
{
    while (*list && (*list)->keys_hash == 0)
        list = &(*list)->next;
    struct jm_authorities *old = *list;
    if (!old)
        return;
    *list = old->next;
    old->next = NULL;
    jm_authorities_free(old);
}

static SSL_CTX *context_for(struct jm_authorities **list, const char *file,
                            const struct jm_tls_keys *keys, struct jm_error *err)
{
    uint64_t keys_hash = jm_tls_keys_hash(keys);
    for (const struct jm_authorities *known = *list; known; known = known->next)
        if (known->keys_hash == keys_hash && strcmp(known->file, file) == 0)
            return known->context;
    size_t size = strlen(file) + 1;
    struct jm_authorities *added = calloc(1, sizeof *added + size);
    SSL_CTX *context = added ? (added->context = ssl.SSL_CTX_new(ssl.TLS_client_method())) : NULL;
    if (!context)
        jm_error_set(err, "no memory for TLS");
    if (!context || load_keys(context, file, keys, err) < 0) {
        jm_authorities_free(added);
        return NULL;
    }
    if (keys_hash != 0)
        forget_keys(list);
    added->keys_hash = keys_hash;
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
                const char *ca_file, const struct jm_tls_keys *keys, struct bufferevent **out,
                struct jm_error *err)
{
    int rc = load_ssl(err);
    if (rc < 0 || (rc = load_streams(err)) < 0)
        return rc;
    SSL_CTX *context = context_for(authorities, ca_file, keys, err);
    if (!context)
        return -EINVAL;
    SSL *session = ssl.SSL_new(context);
    if (!session || !expect_host(session, keys && keys->server_name ? keys->server_name : host)) {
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
