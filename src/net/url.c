#include "net/url.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"

static int hex_value(char c)
{
    if (!isxdigit((unsigned char)c))
        return -1;
    return c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10;
}

int jm_url_escaped_byte(const char *text)
{
    bool valid = text[0] == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0;
    return valid ? 16 * hex_value(text[1]) + hex_value(text[2]) : -1;
}

void jm_add_unescaped(struct jm_buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        int byte = i + 2 < length ? jm_url_escaped_byte(text + i) : -1;
        jm_buffer_add_char(out, (char)(byte < 0 ? text[i] : byte));
        i += byte < 0 ? 0 : 2;
    }
}

void jm_add_url_part(struct jm_buffer *out, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            jm_buffer_add_char(out, *text);
        else
            jm_buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

static const char *after_scheme(const char *text)
{
    const char *colon = text + strcspn(text, ":/?#@");
    return jm_starts_with(colon, "://") ? colon + 3 : text;
}

static const char *after_userinfo(const char *authority)
{
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    return at ? at + 1 : authority;
}

void jm_add_public_url(struct jm_buffer *out, const char *url)
{
    const char *authority = after_scheme(url);
    jm_buffer_append(out, url, (size_t)(authority - url));
    jm_buffer_add(out, after_userinfo(authority));
}

static int split(const char *text, struct jm_url *out, struct jm_error *err)
{
    const char *authority = after_scheme(text), *host = after_userinfo(authority);
    *out = (struct jm_url){.tls = strncasecmp(text, "https://", 8) == 0};
    if (authority != text && !out->tls && strncasecmp(text, "http://", 7) != 0)
        return jm_fail(err, -EINVAL, "it must start with http:// or https://");
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == 0x7f)
            return jm_fail(err, -EINVAL, "it has a space or a control character");
    if (host != authority) {
        out->userinfo = authority;
        out->userinfo_length = (size_t)(host - 1 - authority);
    }
    out->target = host + strcspn(host, "/?#");
    out->target_length = strcspn(out->target, "#");
    int rc = jm_address_parse(host, (size_t)(out->target - host), &out->address, err);
    if (rc == 0 && !out->address.host[0])
        return jm_fail(err, -EINVAL, "it has no host");
    return rc == 0 && out->address.port == 0 ? jm_fail(err, -EINVAL, "its port is 0") : rc;
}

int jm_url_parse(const char *text, struct jm_url *out, struct jm_error *err)
{
    struct jm_error why;
    if (split(text, out, &why) == 0)
        return 0;
    /* In a bad URL, anything before an @ may be a password. */
    const char *at = strrchr(text, '@');
    struct jm_buffer shown = {0};
    jm_add_printable(&shown, at ? at : text);
    jm_error_set(err, "'%s%.200s' is no URL: %s", at ? "..." : "", jm_buffer_text(&shown),
                 why.message);
    jm_buffer_free(&shown);
    return -EINVAL;
}

int jm_url_complete(const char *text, const char *default_path, struct jm_buffer *out,
                    struct jm_error *err)
{
    struct jm_url url;
    int rc = jm_url_parse(text, &url, err);
    if (rc < 0)
        return rc;
    const char *authority = after_scheme(text);
    jm_buffer_add(out, url.tls ? "https://" : "http://");
    jm_buffer_append(out, authority, (size_t)(url.target - authority));
    size_t path_length = strcspn(url.target, "?#");
    size_t dropped = path_length <= 1 && default_path ? path_length : 0;
    if (path_length <= 1 && default_path)
        jm_buffer_add(out, default_path);
    jm_buffer_append(out, url.target + dropped, url.target_length - dropped);
    return 0;
}
