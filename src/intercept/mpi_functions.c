#include "intercept/mpi_functions.h"

#include <stdio.h>

#define NO JM_NO_ARGUMENT
#define SENT(how_many, shape, count, type) \
    .fan = JM_FAN_##how_many, .sent = {JM_SHAPE_##shape, count, type}
#define IN_PLACE(shape, count, type) \
    .has_in_place = true, .in_place = {JM_SHAPE_##shape, count, type}

#define NONE .fan = JM_FAN_NONE
#define FLAG(result) .flag = (result)
#define TO_PEER(count, type, rank) SENT(ONCE, ONE, count, type), .peer = (rank)
#define DATA(count, type) TO_PEER(count, type, NO)
#define SPREAD(how_many, shape, count, type, among) \
    SENT(how_many, shape, count, type), .peer = NO, .comm = (among)
#define FROM_ROOT(how_many, shape, count, type, root, among) \
    SENT(how_many, shape, count, type), .peer = (root), .from_root = true, .comm = (among)
#define GATHER(shape, receive_count, receive_type, root, among) \
    TO_PEER(1, 2, root), IN_PLACE(shape, receive_count, receive_type), .comm = (among)
#define ALL_TO_ALL(shape, type, receive_count, receive_type, among) \
    SPREAD(PEERS, shape, 1, type, among), IN_PLACE(shape, receive_count, receive_type)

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
