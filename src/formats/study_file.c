#include "formats/study_file.h"

#include <errno.h>
#include <string.h>

#include "formats/json.h"
#include "formats/study/readers.h"

int jm_study_failed_at(size_t line, int code, struct jm_error *err)
{
    if (code < 0 && err) {
        struct jm_error why = *err;
        jm_error_set(err, "line %zu: %s", line, why.message);
    }
    return code;
}

int jm_study_read(const char *text, struct jm_study_columns columns, struct jm_study *study,
                  struct jm_error *err)
{
    const char *first = text + strspn(text, " \t\n");
    if (!*first)
        return jm_fail(err, -EINVAL, "it is empty");
    bool is_json =
        *first == '{' || strstr(text, "\"params\":") || strstr(text, "\"measurements\":");
    int rc = is_json                  ? jm_study_read_json(text, study, err)
             : jm_study_is_text(text) ? jm_study_read_text(text, study, err)
                                      : jm_study_read_csv(text, columns, study, err);
    return rc == 0 && study->sweep_count == 0 ? jm_fail(err, -EINVAL, "it has no measurements")
                                              : rc;
}

void jm_observation_write(const struct jm_observation *observation,
                          char *const params[JM_STUDY_MAX_PARAMS], struct jm_buffer *out)
{
    struct json_object *line = json_object_new_object();
    struct json_object *point = jm_json_put_object(line, "params");
    for (size_t i = 0; i < JM_STUDY_MAX_PARAMS && params[i]; i++)
        jm_json_put_number(point, params[i], observation->at[i]);
    jm_json_put_text(line, "metric", observation->metric);
    jm_json_put_text(line, "callpath", observation->callpath);
    jm_json_put_number(line, "value", observation->value);
    const char *text = json_object_to_json_string_ext(line, JSON_C_TO_STRING_NOSLASHESCAPE);
    out->failed |= !text || jm_json_status() < 0;
    jm_buffer_printf(out, "%s\n", text ? text : "");
    json_object_put(line);
}

size_t jm_study_write(const struct jm_study *study, struct jm_buffer *out)
{
    size_t most = 0, left_out = 0;
    for (size_t i = 0; i < study->sweep_count; i++)
        if (study->sweeps[i]->count > most)
            most = study->sweeps[i]->count;
    for (size_t i = 0; i < study->sweep_count; i++) {
        const struct jm_sweep *sweep = study->sweeps[i];
        left_out += sweep->count < most;
        for (size_t j = 0; j < most && sweep->count == most; j++) {
            struct jm_observation mean = {sweep->callpath, sweep->metric,
                                          .value = jm_repeats_mean(&sweep->samples[j])};
            memcpy(mean.at, sweep->samples[j].at, sizeof mean.at);
            jm_observation_write(&mean, study->params, out);
        }
    }
    return left_out;
}
