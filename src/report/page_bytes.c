#include "report/page.h"

#ifdef JM_HAS_PAGE
#include "page.inc"
const struct jm_web_page jm_web_page = {page_gzip, sizeof page_gzip, page_policy, page_tag};
#else
const struct jm_web_page jm_web_page = {0};
#endif
