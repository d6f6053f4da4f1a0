#include "net/tokens.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/base64.h"

static const char *skip(const char *text, const char *end, const char *separators, bool wanted)
{
    while (text < end && (*text && strchr(separators, *text)) == wanted)
        text++;
    return text;
}

static unsigned access_named(const char *word, size_t length)
{
    static const struct {
        const char *name;
        unsigned access;
    } names[] = {
        {"metrics", JM_ACCESS_METRICS},
        {"read", JM_ACCESS_METRICS | JM_ACCESS_READ},
        {"push", JM_ACCESS_PUSH},
    };
    for (size_t i = 0; i < JM_COUNT(names); i++)
        if (strlen(names[i].name) == length && strncasecmp(names[i].name, word, length) == 0)
            return names[i].access;
    return 0;
}

int jm_access_parse(const char *text, size_t length, unsigned *access)
{
    const char *end = text + length;
    while ((text = skip(text, end, ", \t", true)) < end) {
        const char *word_end = skip(text, end, ", \t", false);
        unsigned named = access_named(text, (size_t)(word_end - text));
        if (!named)
            return -EINVAL;
        *access |= named;
        text = word_end;
    }
    return 0;
}

static int parse_line(const char *text, const char *end, size_t line, struct jm_tokens *tokens,
                      struct jm_error *err)
{
    text = skip(text, end, " \t", true);
    if (text == end || *text == '#')
        return 0;
    const char *token_end = skip(text, end, " \t", false);
    size_t length = (size_t)(token_end - text);
    unsigned access = 0;
    if (length > JM_MAX_TOKEN_LENGTH)
        return jm_fail(err, -EBADMSG, "line %zu: a token has at most %d characters", line,
                       JM_MAX_TOKEN_LENGTH);
    if (jm_access_parse(token_end, (size_t)(skip(token_end, end, "#", false) - token_end),
                        &access) < 0)
        return jm_fail(err, -EBADMSG,
                       "line %zu: a token has no spaces, and only read, metrics or push may follow "
                       "it",
                       line);
    char *copy = strndup(text, length);
    struct jm_token *token = copy ? JM_ARRAY_PUSH(tokens->items, tokens->count) : NULL;
    if (!token) {
        free(copy);
        return jm_fail(err, -ENOMEM, "no memory for the tokens");
    }
    *token = (struct jm_token){copy, length, access ? access : JM_ACCESS_ALL};
    return 0;
}

int jm_tokens_parse(const char *text, size_t size, struct jm_tokens *out, struct jm_error *err)
{
    *out = (struct jm_tokens){0};
    const char *end = text + size;
    if (memchr(text, '\0', size))
        return jm_fail(err, -EBADMSG, "it is not UTF-8 text");
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    for (size_t line = 1; text < end; line++) {
        const char *line_end = skip(text, end, "\r\n", false);
        int rc = parse_line(text, line_end, line, out, err);
        if (rc < 0)
            return rc;
        bool crlf = end - line_end >= 2 && memcmp(line_end, "\r\n", 2) == 0;
        text = line_end + (line_end < end) + crlf;
    }
    return out->count ? 0 : jm_fail(err, -EBADMSG, "it holds no token");
}

void jm_tokens_free(struct jm_tokens *tokens)
{
    for (size_t i = 0; i < tokens->count; i++)
        free(tokens->items[i].text);
    free(tokens->items);
    *tokens = (struct jm_tokens){0};
}

/* Its work depends on `length` alone. */
static bool is_token(const struct jm_token *token, const char *given, size_t length)
{
    size_t difference = token->length ^ length;
    for (size_t i = 0; i < length; i++) {
        difference |= (unsigned char)(given[i] ^ token->text[i < token->length ? i : 0]);
        __asm__("" : "+r"(difference)); /* So that the compiler cannot leave early. */
    }
    return difference == 0;
}

static unsigned access_of(const struct jm_tokens *tokens, const char *given, size_t length)
{
    unsigned access = 0;
    while (length > 0 && given[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < tokens->count; i++)
        access |= is_token(&tokens->items[i], given, length) * tokens->items[i].access;
    return access;
}

static unsigned access_of_password(const struct jm_tokens *tokens, const char *encoded)
{
    struct jm_buffer pair = {0};
    const char *colon = NULL;
    if (jm_base64_decode(encoded, strcspn(encoded, " "), &pair) && pair.size > 0)
        colon = memchr(pair.data, ':', pair.size);
    unsigned access =
        colon ? access_of(tokens, colon + 1, (size_t)(pair.data + pair.size - colon - 1)) : 0;
    jm_buffer_free(&pair);
    return access;
}

unsigned jm_tokens_grant(const struct jm_tokens *tokens, const char *authorization)
{
    const char *value = authorization ? strchr(authorization, ' ') : NULL;
    if (!value)
        return 0;
    value += strspn(value, " ");
    if (strncasecmp(authorization, "Bearer ", 7) == 0)
        return access_of(tokens, value, strlen(value));
    return strncasecmp(authorization, "Basic ", 6) == 0 ? access_of_password(tokens, value) : 0;
}

const char *jm_tokens_full(const struct jm_tokens *tokens)
{
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->items[i].access == JM_ACCESS_ALL)
            return tokens->items[i].text;
    return NULL;
}
