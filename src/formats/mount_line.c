#include "formats/mount_line.h"

#include <string.h>

#include "base/array.h"

/* Blanks and backslashes stand as three octal digits. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return text;
}

/* "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
bool jm_mount_parse(char *line, struct jm_mount *mount)
{
    char *tail = strstr(line, " - "), *words[6];
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < JM_COUNT(words); i++)
        if (!(words[i] = strsep(&line, " ")))
            return false;
    *mount = (struct jm_mount){.device = words[2],
                               .root = unescape(words[3]),
                               .point = unescape(words[4]),
                               .options = words[5],
                               .type = strsep(&tail, " ")};
    strsep(&tail, " "); /* The source. */
    mount->super_options = tail;
    return tail && mount->point[0] == '/';
}

bool jm_has_option(const char *options, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = options; *at; at += *at == ',') {
        const char *end = strchrnul(at, ',');
        if ((size_t)(end - at) == length && memcmp(at, word, length) == 0)
            return true;
        at = end;
    }
    return false;
}

const char *jm_path_below(const char *path, const char *dir)
{
    size_t length = strcmp(dir, "/") == 0 ? 0 : strlen(dir);
    if (strncmp(path, dir, length) != 0 || (path[length] != '/' && path[length] != '\0'))
        return NULL;
    return strcmp(path + length, "/") == 0 ? "" : path + length;
}
