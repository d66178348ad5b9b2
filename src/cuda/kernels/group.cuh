/* group.cuh - one launch for a group of calls, each of which gets a run of the grid's blocks.
 *
 * The kernel is written for one call. It starts by finding its block's share, and then uses the share's
 * `block` and `blocks` where it would have used blockIdx.x and gridDim.x:
 *
 *   __global__ void kernel(const __grid_constant__ Group<Arguments> group)
 *   {
 *       auto [k, block, blocks] = group.my_share();
 *
 * A single call is a group of one. */
#ifndef MT_CUDA_GROUP_CUH
#define MT_CUDA_GROUP_CUH

#include "cuda/kernels/launch.cuh"

/* One call's arguments, and the number of thread blocks that it needs. */
template <class Arguments> struct Work {
    int64_t blocks;
    Arguments arguments;
};

/* The call that a thread block serves, and the block's place among those that do. */
template <class Arguments> struct Share {
    const Arguments &arguments;
    unsigned block, blocks;
};

template <class Arguments, int MOST = MT_MAX_GROUP> struct Group {
    uint32_t count;
    uint32_t starts[MOST + 1]; /* each member's first block, and then the size of the grid */
    Arguments members[MOST];

    __device__ unsigned my_member() const
    {
        unsigned member = 0;
#pragma unroll 1
        for (unsigned left = count; left > 1; left -= left / 2)
            member += blockIdx.x >= starts[member + left / 2] ? left / 2 : 0;
        return member;
    }

    __device__ Share<Arguments> my_share() const
    {
        unsigned member = my_member();
        return {members[member], blockIdx.x - starts[member], starts[member + 1] - starts[member]};
    }

    /* Work that needs no blocks is left out. */
    void add(mt_queue *queue, const Work<Arguments> &work)
    {
        if (work.blocks == 0 || queue->error != cudaSuccess)
            return;
        if (count == MOST || work.blocks > INT32_MAX - int64_t{starts[count]}) {
            queue->error = cudaErrorInvalidConfiguration;
            return;
        }
        members[count] = work.arguments;
        starts[count + 1] = starts[count] + static_cast<uint32_t>(work.blocks);
        count++;
    }

    void launch(mt_queue *queue, void (*kernel)(Group), unsigned threads = BLOCK, int shared_bytes = 0) const
    {
        static_assert(sizeof(Group) <= 4096, "CUDA 12.0 gives a kernel no more arguments");
        launch_blocks(queue, kernel, starts[count], *this, threads, shared_bytes);
    }
};

/* Launch `kernel` for `call` and the rest of its group. work_of(member) returns a Work<Arguments>. */
template <class Arguments, int MOST, class WorkOf>
void launch_group(mt_queue *queue, const mt_call *call, void (*kernel)(Group<Arguments, MOST>),
                  WorkOf work_of, unsigned threads = BLOCK, int shared_bytes = 0)
{
    Group<Arguments, MOST> group = {};
    for (const mt_call *member = call; member; member = member->next)
        group.add(queue, work_of(member));
    group.launch(queue, kernel, threads, shared_bytes);
}

/* The same for a kernel whose dynamic shared memory is one `Shared`. */
template <class Shared, class Arguments, int MOST, class WorkOf>
void launch_group_with_shared(mt_queue *queue, const mt_call *call, void (*kernel)(Group<Arguments, MOST>),
                              WorkOf work_of)
{
    static_assert(sizeof(Shared) <= 99 * 1024, "sm_86, sm_89 and sm_120 give a block no more");
    launch_group(queue, call, kernel, work_of, BLOCK, sizeof(Shared));
}

#endif
