/* Which daemon brings a part's folder to a tree's root, so that only one does. The folder names the
 * first that saw it. */
#ifndef JM_AGENT_DAEMON_OBSERVER_TAKER_H
#define JM_AGENT_DAEMON_OBSERVER_TAKER_H

#include "agent/daemon/daemon.h"

enum jm_taking {
    JM_TAKEN, /* Also beside another daemon, if neither is a member. */
    JM_TAKEN_BY_ANOTHER,
    JM_TAKEN_AND_LOST, /* By this member, before it lost its files. */
};

enum jm_taking jm_take_part_folder(const struct jm_daemon *daemon, int part_fd);
/* After JM_TAKEN_AND_LOST. */
void jm_retake_part_folder(const struct jm_daemon *daemon, int part_fd);

#endif
