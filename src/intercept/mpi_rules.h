/* The rules of mpi_table.h, each the members of a struct jm_bytes_rule. */
#ifndef JM_INTERCEPT_MPI_RULES_H
#define JM_INTERCEPT_MPI_RULES_H

#include "intercept/mpi_functions.h"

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

#endif
