#include "intercept/mpi_functions.h"

#include <stdio.h>

#include "intercept/mpi_rules.h"

const struct jm_function jm_functions[JM_FUNCTION_COUNT] = {
#define X(name, lower, c, fortran, forms, class, rule) \
    {"MPI_" #name, c, fortran, JM_CLASS_##class, {rule}},
#include "intercept/mpi_table.h"
#undef X
};

void jm_function_symbol(enum jm_function_id id, enum jm_form form, char symbol[JM_SYMBOL_SIZE])
{
    static const char suffixes[JM_FORM_COUNT][8] = {"", "_c", "_", "_f08_", "_f08ts_", "_cptr_"};
    snprintf(symbol, JM_SYMBOL_SIZE, "%.32s%.8s", jm_functions[id].name, suffixes[form]);
    /* Not tolower(), which follows the job's locale. */
    for (char *at = symbol; jm_form_is_fortran(form) && *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
}
