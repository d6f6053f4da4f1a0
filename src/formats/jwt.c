#include "formats/jwt.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include "formats/base64.h"
#include "formats/library.h"

#define FUNCTIONS(X)           \
    X(BIO_new_mem_buf)         \
    X(BIO_free)                \
    X(PEM_read_bio_PrivateKey) \
    X(EVP_PKEY_get0_RSA)       \
    X(EVP_PKEY_free)           \
    X(EVP_MD_CTX_new)          \
    X(EVP_MD_CTX_free)         \
    X(EVP_sha256)              \
    X(EVP_DigestSignInit)      \
    X(EVP_DigestSign)          \
    X(ERR_clear_error)
/* The one test of a key's kind that has the same name in OpenSSL 1.1 and 3 is deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
JM_LIBRARY(crypto, JM_LIBRARY_CRYPTO, FUNCTIONS)

#define SIGNATURE_BYTES_MAX 2048 /* Of the largest key that OpenSSL takes. */

static void add_base64url(struct jm_buffer *out, const void *bytes, size_t size)
{
    size_t at = out->size;
    jm_base64_encode(bytes, size, out);
    for (; at < out->size && out->data[at] != '='; at++)
        if (out->data[at] == '+' || out->data[at] == '/')
            out->data[at] = out->data[at] == '+' ? '-' : '_';
    jm_buffer_truncate(out, at);
}

static void add_part(struct jm_buffer *out, struct json_object *value)
{
    size_t size = 0;
    const char *text =
        json_object_to_json_string_length(value, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
    out->failed |= !text;
    add_base64url(out, text, size);
}

/* Signs what `out` holds from `start` on. */
static int add_signature(struct jm_buffer *out, size_t start, EVP_PKEY *key, struct jm_error *err)
{
    unsigned char signature[SIGNATURE_BYTES_MAX];
    size_t size = sizeof signature;
    EVP_MD_CTX *context = crypto.EVP_MD_CTX_new();
    bool done = context &&
                crypto.EVP_DigestSignInit(context, NULL, crypto.EVP_sha256(), NULL, key) == 1 &&
                crypto.EVP_DigestSign(context, signature, &size, (unsigned char *)out->data + start,
                                      out->size - start) == 1;
    crypto.EVP_MD_CTX_free(context);
    if (!done)
        return jm_fail(err, -EBADMSG, "the private key cannot sign");
    jm_buffer_add_char(out, '.');
    add_base64url(out, signature, size);
    return 0;
}

int jm_jwt_sign(struct json_object *claims, const char *private_key, const char *key_id,
                struct jm_buffer *out, struct jm_error *err)
{
    int rc = load_crypto(err);
    if (rc < 0)
        return rc;
    struct json_object *header = json_object_new_object();
    jm_json_put_text(header, "alg", "RS256");
    jm_json_put_text(header, "typ", "JWT");
    jm_json_put_text(header, "kid", key_id);
    size_t start = out->size;
    add_part(out, header);
    jm_buffer_add_char(out, '.');
    add_part(out, claims);
    json_object_put(header);

    BIO *text = crypto.BIO_new_mem_buf(private_key, -1);
    /* With no passphrase at all, OpenSSL would ask for one at the terminal. */
    EVP_PKEY *key = text ? crypto.PEM_read_bio_PrivateKey(text, NULL, NULL, (char[]){""}) : NULL;
    if (!key || !crypto.EVP_PKEY_get0_RSA(key))
        rc = jm_fail(err, -EBADMSG, "the private key is not an RSA key in PEM with no passphrase");
    else if (!out->failed)
        rc = add_signature(out, start, key, err);
    crypto.EVP_PKEY_free(key);
    crypto.BIO_free(text);
    /* What is left there would pass for a fault of this thread's next TLS call. */
    crypto.ERR_clear_error();
    return rc == 0 && out->failed ? jm_fail(err, -ENOMEM, "no memory for a token") : rc;
}
