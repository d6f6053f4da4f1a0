#include "formats/prometheus/media.h"

#include <string.h>
#include <strings.h>

#include "formats/prometheus/builder.h"

#define OPENMETRICS "application/openmetrics-text"
#define PROTOBUF "application/vnd.google.protobuf"
#define MESSAGE "io.prometheus.client.MetricFamily"

const char *jm_wire_content_type(enum jm_wire_format format)
{
    if (format == JM_WIRE_PROTOBUF)
        return PROTOBUF "; proto=" MESSAGE "; encoding=delimited";
    if (format == JM_WIRE_OPENMETRICS)
        return OPENMETRICS "; version=1.0.0; charset=utf-8";
    return "text/plain; version=0.0.4; charset=utf-8";
}

/* Up to one of `stops`, without the blanks and quotes around it. */
static struct jm_bytes take_token(const char **at, const char *stops)
{
    const char *start = *at + strspn(*at, " \t\""), *end = start + strcspn(start, stops);
    *at = end;
    while (end > start && strchr(" \t\"", end[-1]))
        end--;
    return (struct jm_bytes){start, (size_t)(end - start)};
}

static bool token_is(struct jm_bytes token, const char *text)
{
    return token.size == strlen(text) && strncasecmp(token.at, text, token.size) == 0;
}

struct media {
    enum jm_wire_format format;
    double quality; /* 0 if it is none of ours. */
};

static struct media take_media(const char **at)
{
    struct jm_bytes type = take_token(at, ";,");
    bool is_ours = false, is_delimited = false;
    double quality = 1;
    while (**at == ';') {
        ++*at;
        struct jm_bytes name = take_token(at, "=;,");
        *at += **at == '=';
        struct jm_bytes value = take_token(at, ";,");
        is_ours |= token_is(name, "proto") && jm_bytes_are(value, MESSAGE);
        is_delimited |= token_is(name, "encoding") && token_is(value, "delimited");
        if (token_is(name, "q") && !jm_sample_scan(value.at, value.at + value.size, &quality))
            quality = 0;
    }
    if (token_is(type, PROTOBUF) && is_ours && is_delimited)
        return (struct media){JM_WIRE_PROTOBUF, quality};
    if (token_is(type, OPENMETRICS))
        return (struct media){JM_WIRE_OPENMETRICS, quality};
    bool is_text = token_is(type, "text/plain") || token_is(type, "text/*");
    /* Any type that is named comes before the wildcard of the same quality. */
    return (struct media){JM_WIRE_TEXT,
                          is_text ? quality : token_is(type, "*/*") * quality * 0.9999};
}

enum jm_wire_format jm_wire_from_content_type(const char *header)
{
    return header ? take_media(&header).format : JM_WIRE_TEXT;
}

enum jm_wire_format jm_wire_from_accept(const char *header)
{
    struct media best = {JM_WIRE_TEXT, 0};
    while (header && *header) {
        struct media next = take_media(&header);
        if (next.quality > best.quality)
            best = next;
        header += *header == ',';
    }
    return best.format;
}
