#include "job/command.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/text.h"

#define MASK "***"
#define VALUE_END " \t\n&;\"'"

static bool is_name_char(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

/* Judged by its ending, so that --hf-token is one and --max-tokens or --token-file is not. */
static bool is_secret_name(const char *name, size_t length)
{
    static const char *const endings[] = {
        "password",    "passwd",      "passphrase", "secret",      "token",         "apikey",
        "api-key",     "api_key",     "access-key", "access_key",  "secret-key",    "secret_key",
        "private-key", "private_key", "credential", "credentials", "authorization",
    };
    for (size_t i = 0; i < JM_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(name + length - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

/* Keys that announce themselves: Hugging Face, GitHub, GitLab, OpenAI and AWS. */
static bool is_known_key(const char *name, size_t length)
{
    static const char *const prefixes[] = {"hf_", "ghp_", "github_pat_", "glpat-", "sk-", "AKIA"};
    size_t run = 0, longest = 0;
    for (size_t i = 0; i < length; i++) {
        run = isalnum((unsigned char)name[i]) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    for (size_t i = 0; i < JM_COUNT(prefixes); i++)
        if (longest >= 20 && jm_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* Copies what comes between a secret's name and its value, masks the value, and returns its end. */
static const char *mask_value(struct jm_buffer *out, const char *at, bool rest_of_word)
{
    const char *value = at + 1 + strspn(at + 1, " ");
    const char *ends = rest_of_word ? "" : VALUE_END;
    if (!rest_of_word && (*value == '"' || *value == '\''))
        ends = *value++ == '"' ? "\"" : "'";
    else if (jm_starts_with(value, "Bearer ") || jm_starts_with(value, "Basic "))
        value = strchr(value, ' ') + 1;
    jm_buffer_append(out, at, (size_t)(value - at));
    size_t length = strcspn(value, ends);
    if (length)
        jm_buffer_add(out, MASK);
    return value + length;
}

/* After "://": masks the password of user:password@host. */
static const char *mask_url(struct jm_buffer *out, const char *at)
{
    size_t length = strcspn(at, "/" VALUE_END);
    const char *host = memrchr(at, '@', length);
    const char *colon = host ? memchr(at, ':', (size_t)(host - at)) : NULL;
    if (!colon)
        return at;
    jm_buffer_append(out, at, (size_t)(colon + 1 - at));
    jm_buffer_add(out, MASK);
    return host;
}

/* Looks inside the word too, since it may be a whole script: sh -c 'TOKEN=x train'. Returns whether
 * the word is a flag whose value, the next word, is a secret. */
static bool mask_word(struct jm_buffer *out, const char *word)
{
    for (const char *at = word; *at;) {
        const char *name = at;
        while (is_name_char(*at))
            at++;
        size_t length = (size_t)(at - name);
        if (is_known_key(name, length))
            jm_buffer_add(out, MASK);
        else
            jm_buffer_append(out, name, length);
        bool secret = is_secret_name(name, length), flag = *name == '-';
        if (!*at)
            return secret && flag && name == word;
        if (secret && (*at == '=' || (*at == ':' && at[1] == ' ') || (flag && *at == ' '))) {
            at = mask_value(out, at, flag && name == word && *at == '=');
        } else if (jm_starts_with(at, "://")) {
            jm_buffer_add(out, "://");
            at = mask_url(out, at + 3);
        } else {
            jm_buffer_add_char(out, *at++);
        }
    }
    return false;
}

void jm_add_command(struct jm_buffer *out, char *const *words, size_t count)
{
    struct jm_buffer masked = {0};
    bool secret_follows = false;
    for (size_t i = 0; i < count && words[i]; i++) {
        jm_buffer_truncate(&masked, 0);
        if (secret_follows && !jm_starts_with(words[i], "--")) {
            jm_buffer_add(&masked, MASK);
            secret_follows = false;
        } else {
            secret_follows = mask_word(&masked, words[i]);
        }
        if (i)
            jm_buffer_add_char(out, ' ');
        jm_add_shell_word(out, jm_buffer_text(&masked));
        out->failed |= masked.failed;
    }
    jm_buffer_free(&masked);
}
