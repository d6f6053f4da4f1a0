/* Who may write a Lease, and for how long that makes it the leader. No I/O and no clock.
 *
 * No holder's clock is trusted: a Lease has run out when it has not changed for its duration, by
 * this one's or by the API server's. A leader stops a third of the duration before anyone can think
 * so. */
#ifndef JM_COLLECT_KUBE_ELECTION_H
#define JM_COLLECT_KUBE_ELECTION_H

#include <stdint.h>

#include "base/buffer.h"
#include "collect/kube/object.h"

#define JM_IDENTITY_SIZE 300

/* Zeroes but for the first two are a new one. */
struct jm_election {
    char identity[JM_IDENTITY_SIZE];
    int duration_seconds;

    /* The Lease as last read. `version` is "" if there was none. */
    char version[JM_KUBE_VERSION_SIZE], holder[JM_IDENTITY_SIZE];
    int held_seconds, transitions;
    double acquire_time;
    int64_t changed_ns;
    bool is_blind; /* It could not be read since. */

    bool is_in_term; /* Nobody else has led since this one last did. */
    int64_t leads_until_ns;
};

/* Takes the Lease, or null if there is none. Returns whether to write it now. */
bool jm_election_read(struct jm_election *election, struct jm_scanned lease, int64_t now_ns);

/* Before the first jm_election_read(): takes the Lease's age from the stamps that the server put on
 * it, so that one which was left long ago is not waited for. */
void jm_election_date(struct jm_election *election, struct jm_scanned lease, double server_time,
                      int64_t now_ns);

/* Appends the Lease to write: held by this one, or with `release` by nobody. */
void jm_election_write(const struct jm_election *election, const char *name, bool release,
                       double now, struct jm_buffer *out);

/* The write that was sent at that time has succeeded. Returns whether a new term begins. */
bool jm_election_won(struct jm_election *election, int64_t sent_ns);

static inline bool jm_election_leads(const struct jm_election *election, int64_t now_ns)
{
    return election->is_in_term && now_ns < election->leads_until_ns;
}

#endif
