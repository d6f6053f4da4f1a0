#include "api/api.h"

const struct jm_route jm_routes_metrics[] = {{0}};
