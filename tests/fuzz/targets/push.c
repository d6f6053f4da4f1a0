/* Each piece is a push: a letter for its verb and format, its path, a newline and its body. */
#include <stdlib.h>
#include <string.h>

#include "formats/push_request.h"
#include "fuzz/targets.h"
#include "support/gateways.h"

static void push(struct rig *rig, const char *data, size_t size)
{
    const char *newline = size ? memchr(data + 1, '\n', size - 1) : NULL;
    if (!newline)
        return;
    char *path = fuzz_text(data + 1, (size_t)(newline - data - 1));
    struct jm_group_key key;
    if (jm_group_key_parse(path, &key, NULL) == 0) {
        struct jm_push request = {
            .verb = (enum jm_push_verb)(data[0] & 3),
            .key = key.labels,
            .key_count = key.count,
            .format = (enum jm_wire_format)((data[0] >> 2 & 3) % 3),
            .body = newline + 1,
            .body_size = size - (size_t)(newline + 1 - data),
            .time = ++rig->time,
        };
        jm_gateway_push(rig->gateway, &request, &rig->err);
    }
    free(path);
}

static void assert_replays_as(struct rig *rig, const char *state)
{
    rig_replay(rig);
    assert_string_equal(rig_state(rig), state);
}

/* As in the Pushgateway, series of different pushes may differ by no more than one of these. */
static bool has_empty_label(const char *page)
{
    for (const char *at = page; (at = strstr(at, "=\"\"")); at++)
        if (at - page < 9 || !strchr("{,", at[-9]) || strncmp(at - 8, "instance", 8) != 0)
            return true;
    return false;
}

void fuzz_push(const char *data, size_t size)
{
    struct rig rig;
    rig_open(&rig);
    for (struct pieces p = pieces_of(data, size); pieces_next(&p);)
        push(&rig, p.piece, p.size);

    /* One bad series would cost Prometheus the whole scrape. */
    struct jm_families shown;
    struct jm_error err;
    const char *page = rig_scrape(&rig);
    if (jm_families_parse(JM_WIRE_TEXT, page, strlen(page), &shown, &err) < 0 &&
        !(shown.repeats && has_empty_label(page)))
        fail_msg("%s in:\n%s", err.message, page);
    jm_families_free(&shown);

    char *state = strdup(rig_state(&rig));
    assert_replays_as(&rig, state);
    free(state);

    for (struct pieces p = pieces_of(data, size); pieces_next(&p);)
        jm_gateway_replay(rig.gateway, p.piece, p.size);
    rig_state(&rig);
    rig_close(&rig);
}
