#include "intercept/mpi_bytes.h"

/* MPI_DIST_GRAPH, in both ABIs. */
#define DISTRIBUTED_GRAPH 3

_Atomic uint64_t jm_type_sizes[JM_TYPE_SLOTS];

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

static inline jm_word comm_of(struct jm_arguments call)
{
    return jm_argument_handle(call, call.binding->function->rule.comm, JM_HANDLE_COMM);
}

/* Only MPI_COMM_WORLD's answers are kept: another's handle may be freed and used again. */
struct world_answer {
    jm_word world;
    int value;
};

static _Thread_local struct world_answer world_rank __attribute__((tls_model("initial-exec")));
static _Thread_local struct world_answer world_size __attribute__((tls_model("initial-exec")));

static inline int ask_about_comm(struct jm_arguments call, jm_target question,
                                 struct world_answer *kept)
{
    jm_word comm = comm_of(call);
    if (comm != call.binding->mpi->world)
        return jm_mpi_ask(question, comm);
    if (kept->world != comm)
        *kept = (struct world_answer){comm, jm_mpi_ask(question, comm)};
    return kept->value;
}

static inline int own_rank(struct jm_arguments call)
{
    return ask_about_comm(call, call.binding->mpi->Comm_rank, &world_rank);
}

/* With a count of 0 the type need not be valid, so it is not looked at. */
static inline uint64_t block_bytes(struct jm_arguments call, struct jm_block block, int index)
{
    int64_t count = block.count == JM_NO_ARGUMENT ? 1
                    : block.shape == JM_SHAPE_ONE ? jm_argument_count(call, block.count)
                                                  : jm_argument_count_at(call, block.count, index);
    if (count <= 0)
        return 0;
    jm_word type = block.shape == JM_SHAPE_TYPES
                       ? jm_argument_handle_at(call, block.type, index, JM_HANDLE_TYPE)
                       : jm_argument_handle(call, block.type, JM_HANDLE_TYPE);
    return jm_bytes_of(call.binding->mpi, count, type);
}

static uint64_t blocks_bytes(struct jm_arguments call, struct jm_block block, int blocks)
{
    if (blocks <= 0)
        return 0;
    if (block.shape == JM_SHAPE_ONE)
        return (uint64_t)blocks * block_bytes(call, block, 0);
    if (block.shape == JM_SHAPE_TYPES) {
        uint64_t bytes = 0;
        for (int i = 0; i < blocks; i++)
            bytes += block_bytes(call, block, i);
        return bytes;
    }
    int64_t count = 0;
    for (int i = 0; i < blocks; i++)
        count += jm_argument_count_at(call, block.count, i);
    if (count <= 0)
        return 0;
    return jm_bytes_of(call.binding->mpi, count,
                       jm_argument_handle(call, block.type, JM_HANDLE_TYPE));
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
                bytes += block_bytes(call, block, 2 * dimension + side);
    }
    return bytes;
}

static uint64_t neighbor_bytes(struct jm_arguments call, struct jm_block block)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word comm = comm_of(call);
    int topology = jm_mpi_ask(mpi->Topo_test, comm);
    int sources, destinations = 0, weighted;
    if (topology == mpi->cartesian)
        return grid_bytes(call, block, comm);
    if (topology == DISTRIBUTED_GRAPH)
        mpi->Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
    else if (topology > 0)
        mpi->Graph_neighbors_count(comm, own_rank(call), &destinations);
    return blocks_bytes(call, block, destinations);
}

static inline bool is_intercomm(struct jm_arguments call)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word comm = comm_of(call);
    return comm != mpi->world && jm_mpi_ask(mpi->Comm_test_inter, comm) > 0;
}

static bool sends(struct jm_arguments call, const struct jm_rule *rule)
{
    if (rule->peer == JM_NO_ARGUMENT)
        return true;
    int peer = jm_argument_int(call, rule->peer);
    if (!rule->from_root)
        return peer >= 0;
    /* In an intercommunicator, a rank names a root in the other group. */
    return peer == call.binding->mpi->root ||
           (peer >= 0 && peer == own_rank(call) && !is_intercomm(call));
}

/* NULL where it cannot be told whether the send arguments matter. */
static const struct jm_block *choose_block(struct jm_arguments call, const struct jm_rule *rule)
{
    const struct jm_binding *binding = call.binding;
    jm_word buffer = call.words[0], in_place = binding->mpi->in_place;
    if (jm_form_is_fortran(binding->form)) {
        in_place = (jm_word)binding->in_place.address;
        if (in_place && binding->in_place.indirect)
            in_place = *(const jm_word *)in_place;
        /* A descriptor begins with its buffer's address. */
        if (binding->form == JM_FORM_F08_DESCRIPTOR)
            buffer = *(const jm_word *)buffer;
    }
    return !in_place ? NULL : buffer == in_place ? &rule->in_place : &rule->sent;
}

uint64_t jm_mpi_bytes(struct jm_arguments call)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    const struct jm_rule *rule = &call.binding->function->rule;
    if (!jm_mpi_is_ready(mpi) || !sends(call, rule))
        return 0;
    const struct jm_block *block = rule->has_in_place ? choose_block(call, rule) : &rule->sent;
    if (!block)
        return 0;
    if (rule->fan == JM_FAN_ONCE) {
        int index = block->shape == JM_SHAPE_OWN ? own_rank(call) : 0;
        return index < 0 ? 0 : block_bytes(call, *block, index);
    }
    if (rule->fan == JM_FAN_NEIGHBORS)
        return neighbor_bytes(call, *block);
    if (rule->fan == JM_FAN_PEERS && is_intercomm(call))
        return blocks_bytes(call, *block, jm_mpi_ask(mpi->Comm_remote_size, comm_of(call)));
    return blocks_bytes(call, *block, ask_about_comm(call, mpi->Comm_size, &world_size));
}
