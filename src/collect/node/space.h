/* Asking file systems how full they are, which on a dead server takes for ever. */
#ifndef JM_COLLECT_NODE_SPACE_H
#define JM_COLLECT_NODE_SPACE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/vfs.h>

#define JM_MAX_FILE_SYSTEMS 32

/* May block. Never mounts an autofs point, for which it gives -ENODEV. */
int jm_space_ask(const char *mount_point, struct statfs *space);

/* Asks mount points one after another on a thread of its own, which nobody waits for. */
struct jm_space_survey;

/* Copies the points, of which there are at most JM_MAX_FILE_SYSTEMS. */
int jm_space_survey_start(const char *const *points, size_t count, struct jm_space_survey **out);

/* How many points have answered so far. The next is being asked. */
size_t jm_space_survey_progress(const struct jm_space_survey *survey);
int jm_space_survey_answer(const struct jm_space_survey *survey, size_t index,
                           struct statfs *space);

/* Never blocks. A thread that is stuck asks no further once it wakes, and frees the survey. */
void jm_space_survey_release(struct jm_space_survey *survey);

/* Whether any survey of this process, released or not, is still asking. */
bool jm_surveys_are_busy(void);

#endif
