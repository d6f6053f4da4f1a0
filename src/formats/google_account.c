#include "formats/google_account.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/jwt.h"

#define SCOPE "https://www.googleapis.com/auth/monitoring.write"
#define AUDIENCE "https://oauth2.googleapis.com/token" /* Whatever the key's token_uri is. */
#define GRANT "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer"
#define LIFE_SECONDS 3600
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static int check_key(struct json_object *key, struct jm_error *err)
{
    static const char *const needed[] = {"client_email", "private_key", "token_uri"};
    if (!jm_json_first(key))
        return jm_fail(err, -EBADMSG, "it is not a service account's key in JSON");
    for (size_t i = 0; i < JM_COUNT(needed); i++)
        if (!*jm_json_text_or(key, needed[i], ""))
            return jm_fail(err, -EBADMSG, "it has no \"%s\", so it is not a service account's key",
                           needed[i]);
    return 0;
}

int jm_google_token_request(const char *key_file_text, double now, struct jm_buffer *url,
                            struct jm_buffer *form, struct jm_error *err)
{
    if (jm_starts_with(key_file_text, BYTE_ORDER_MARK))
        key_file_text += sizeof BYTE_ORDER_MARK - 1;
    struct json_object *key = json_tokener_parse(key_file_text);
    int rc = check_key(key, err);
    if (rc == 0) {
        struct json_object *claims = json_object_new_object();
        jm_json_put_text(claims, "iss", jm_json_text(key, "client_email"));
        jm_json_put_text(claims, "scope", SCOPE);
        jm_json_put_text(claims, "aud", AUDIENCE);
        jm_json_put_number(claims, "iat", floor(now));
        jm_json_put_number(claims, "exp", floor(now) + LIFE_SECONDS);
        jm_buffer_add(url, jm_json_text(key, "token_uri"));
        jm_buffer_add(form, "grant_type=" GRANT "&assertion=");
        rc = jm_jwt_sign(claims, jm_json_text(key, "private_key"),
                         jm_json_text(key, "private_key_id"), form, err);
        json_object_put(claims);
    }
    json_object_put(key);
    return rc;
}

double jm_google_token_read(const char *reply, struct jm_buffer *token)
{
    struct json_object *value = json_tokener_parse(reply);
    const char *text = jm_json_text_or(value, "access_token", "");
    double seconds = *text ? fmin(jm_json_number(value, "expires_in"), LIFE_SECONDS) : NAN;
    jm_buffer_add(token, text);
    json_object_put(value);
    return seconds;
}
