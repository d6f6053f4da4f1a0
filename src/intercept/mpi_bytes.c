#include "intercept/mpi_bytes.h"

/* MPI_DIST_GRAPH, in both ABIs. */
#define DISTRIBUTED_GRAPH 3

_Atomic uint64_t jm_type_sizes[JM_TYPE_SLOTS];
__attribute__((tls_model("initial-exec"))) _Thread_local struct jm_world_answer jm_world_rank,
    jm_world_size;

static bool is_predefined(const struct jm_mpi *mpi, jm_word type)
{
    if (mpi->abi == JM_MPI_MPICH)
        return type >> 24 == 0x4c;
    return jm_object_holds(&mpi->library, type) || jm_object_holds(&mpi->program, type);
}

uint64_t jm_ask_type_size(const struct jm_mpi *mpi, jm_word type)
{
    int64_t size;
    if (!type || type == mpi->null_type || !jm_mpi_is_ready(mpi) ||
        (int)mpi->Type_size_x(type, &size) != 0 || size < 0)
        return 0;
    /* The first type keeps its slot, so that threads never fight over one. */
    _Atomic uint64_t *slot = jm_type_slot(type);
    if (is_predefined(mpi, type) && size < 1 << JM_TYPE_SIZE_BITS && !*slot)
        *slot = type << JM_TYPE_SIZE_BITS | (uint64_t)size;
    return (uint64_t)size;
}

/* A grid has two neighbours in each dimension, but none beyond an edge. */
static uint64_t grid_bytes(struct jm_arguments call, struct jm_block block, jm_word comm)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    uint64_t bytes = 0;
    int dimensions = jm_mpi_ask(mpi->Cartdim_get, comm);
    for (int dimension = 0; dimension < dimensions; dimension++) {
        int ranks[2] = {-1, -1};
        mpi->Cart_shift(comm, dimension, 1, &ranks[0], &ranks[1]);
        for (int side = 0; side < 2; side++)
            if (ranks[side] >= 0)
                bytes += jm_block_bytes(call, block, 2 * dimension + side);
    }
    return bytes;
}

uint64_t jm_neighbor_bytes(const struct jm_binding *binding, const jm_word *words)
{
    struct jm_arguments call = {binding, words, binding->form};
    const struct jm_bytes_rule *rule = &binding->function->rule;
    struct jm_block block = rule->sent;
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word comm = jm_comm_of(call, rule);
    int topology = jm_mpi_ask(mpi->Topo_test, comm);
    int sources, destinations = 0, weighted;
    if (topology == mpi->cartesian)
        return grid_bytes(call, block, comm);
    if (topology == DISTRIBUTED_GRAPH)
        mpi->Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
    else if (topology > 0)
        mpi->Graph_neighbors_count(comm, jm_own_rank(call, rule), &destinations);
    return jm_blocks_bytes(call, block, destinations);
}

uint64_t jm_mpi_bytes(const struct jm_binding *binding, const jm_word *words)
{
    if (!jm_mpi_is_ready(binding->mpi))
        return 0;
    return jm_bytes_by_rule((struct jm_arguments){binding, words, binding->form},
                            &binding->function->rule);
}
