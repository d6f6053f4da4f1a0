#ifndef JM_CLI_REPORT_HTML_H
#define JM_CLI_REPORT_HTML_H

#include "cli/cli.h"

/* `report --html`. A path of "-" is standard output. Returns the exit status. */
int jm_cli_report_html(const struct jm_args *args, const char *path);

#endif
