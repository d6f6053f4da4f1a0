#include "agent/daemon/daemon.h"

const struct jm_service jm_service_node_view = {0};
