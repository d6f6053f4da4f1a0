#include "formats/source_note.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define START "{\"steps_from\":\""
#define PHASES "\",\"shown_phases\":"

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

size_t jm_source_note_write(const struct jm_log_facts *facts, char line[JM_ENTRY_MAX_BYTES])
{
    const char *format = facts->format ? facts->format : "";
    size_t length = strcspn(format, "\"\\");
    return (size_t)snprintf(
        line, JM_ENTRY_MAX_BYTES,
        START "%.*s" PHASES "%" PRIu32 ",\"has_durations\":%s,\"shows_downtime\":%s}\n",
        length < JM_SOURCE_NAME_SIZE ? (int)length : JM_SOURCE_NAME_SIZE - 1, format,
        facts->shown_phases, truth(facts->has_durations), truth(facts->shows_downtime));
}

bool jm_source_note_read(const char *line, size_t size, struct jm_log_facts *out,
                         char format[JM_SOURCE_NAME_SIZE])
{
    if (size < strlen(START) || memcmp(line, START, strlen(START)) != 0)
        return false;
    char text[512] = "";
    memcpy(text, line, size < sizeof text ? size : sizeof text - 1);
    char *phases = strstr(text + strlen(START), PHASES);
    if (!phases)
        return false;
    *out = (struct jm_log_facts){
        .format = format,
        .shown_phases = (uint32_t)strtoul(phases + strlen(PHASES), NULL, 10),
        .has_durations = strstr(phases, "\"has_durations\":true"),
        .has_dates = true,
        .shows_downtime = strstr(phases, "\"shows_downtime\":true"),
    };
    *phases = '\0';
    jm_copy_text(format, JM_SOURCE_NAME_SIZE, text + strlen(START));
    return true;
}
