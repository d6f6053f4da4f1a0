#include "formats/prometheus/label_list.h"

#include <string.h>

#include "base/array.h"
#include "formats/prometheus/builder.h"

#define EXPORTED "exported_"

/* Where the name is, or would go. */
static size_t place_of(const struct jm_label_list *list, const char *name)
{
    size_t place = list->count;
    while (place > 0 && strcmp(list->items[place - 1].name, name) >= 0)
        place--;
    return place;
}

const char *jm_label_list_get(const struct jm_label_list *list, const char *name)
{
    size_t place = place_of(list, name);
    bool found = place < list->count && strcmp(list->items[place].name, name) == 0;
    return found ? list->items[place].value : NULL;
}

static bool insert(struct jm_label_list *list, struct jm_label label)
{
    if (list->count == JM_COUNT(list->items))
        return false;
    struct jm_label *at = &list->items[place_of(list, label.name)];
    memmove(at + 1, at, (size_t)(list->items + list->count++ - at) * sizeof *at);
    *at = label;
    return true;
}

bool jm_label_list_set(struct jm_label_list *list, const struct jm_label *labels, size_t count)
{
    list->used = list->count = 0;
    if (count > JM_COUNT(list->items))
        return false;
    for (; list->count < count; list->count++)
        list->items[list->count] = labels[list->count];
    return true;
}

/* Unescapes in place. Returns what follows the closing quote, or NULL. */
static char *read_value(char *value)
{
    char *at = value, *to = value;
    for (; *at != '"'; at++, to++) {
        bool escaped = *at == '\\';
        at += escaped;
        if (!*at)
            return NULL;
        *to = *at;
        if (escaped && *at == 'n')
            *to = '\n';
    }
    *to = '\0';
    return jm_is_clean_text(value, (size_t)(to - value)) ? at + 1 : NULL;
}

static bool read_labels(struct jm_label_list *list, char *at, const char *end)
{
    for (;;) {
        char *name = at, *equals = at + (jm_skip_name(at, end, true) - at);
        if (equals == name || equals[0] != '=' || equals[1] != '"')
            return false;
        *equals = '\0';
        struct jm_label label = {name, equals + 2};
        at = read_value(equals + 2);
        if (!at || jm_label_list_get(list, name) || strcmp(name, "__name__") == 0 ||
            (*label.value && !insert(list, label)))
            return false;
        if (*at != ',')
            return *at == '}' && at + 1 == end;
        at++;
    }
}

bool jm_label_list_read(struct jm_label_list *list, const char *key, const char **name)
{
    size_t size = strlen(key);
    if (size > JM_SERIES_KEY_MAX)
        return false;
    list->count = 0;
    list->used = size + 1;
    *name = memcpy(list->text, key, size + 1);
    char *end = list->text + size,
         *brace = list->text + (jm_skip_name(key, key + size, false) - key);
    if (brace == list->text || (brace < end && *brace != '{'))
        return false;
    *brace = '\0';
    return brace == end || read_labels(list, brace + 1, end);
}

bool jm_label_list_vacate(struct jm_label_list *list, const char *name)
{
    struct jm_label moved = {name, jm_label_list_get(list, name)};
    if (!moved.value)
        return true;
    while (jm_label_list_get(list, moved.name)) {
        size_t size = sizeof EXPORTED + strlen(moved.name);
        if (size > sizeof list->text - list->used)
            return false;
        char *longer = list->text + list->used;
        stpcpy(stpcpy(longer, EXPORTED), moved.name);
        list->used += size;
        moved.name = longer;
    }
    size_t place = place_of(list, name);
    memmove(&list->items[place], &list->items[place + 1], (--list->count - place) * sizeof moved);
    return insert(list, moved);
}

bool jm_label_list_put(struct jm_label_list *list, const char *name, const char *value)
{
    const char *present = jm_label_list_get(list, name);
    if (present && strcmp(present, value) == 0)
        return true;
    return jm_label_list_vacate(list, name) && insert(list, (struct jm_label){name, value});
}
