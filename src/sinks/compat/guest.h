/* HTTP and OpenSSL on a thread of someone else's process. It leaves their signals alone, and is out
 * of OpenSSL before their exit() takes that apart. The thread must block SIGPIPE. */
#ifndef JM_SINKS_COMPAT_GUEST_H
#define JM_SINKS_COMPAT_GUEST_H

#include "net/client.h"

/* Lets one thread in at a time. Fails with -ELIBACC, or -ECANCELED once the process is exiting. */
int jm_guest_enter(struct jm_error *err);
void jm_guest_leave(void);

/* Between those two, as jm_http_fetch(). An exit ends it with -ECANCELED. */
int jm_guest_fetch(const struct jm_fetch *fetch, struct jm_response *out);

#endif
