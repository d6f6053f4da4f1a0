#include "api/api.h"

const struct jm_route *const jm_api_routes[] = {
#define X(name) jm_routes_##name,
    JM_ROUTE_FILES(X)
#undef X
        NULL,
};
