#include "agent/daemon/daemon.h"

const struct jm_service jm_service_views = {0};
