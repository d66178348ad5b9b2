/* mixer_weights.cuh - one chunk of a Mixer's weights in shared memory, padded with zeros.
 *
 * Within each slice, the even hidden units come first and then the odd ones. A thread's values of an mma
 * result are then those of adjacent units, which share a dropout hash. The order of the units changes no sum
 * over them, so only the weights and their gradients see it. */
#ifndef MT_CUDA_MIXER_WEIGHTS_CUH
#define MT_CUDA_MIXER_WEIGHTS_CUH

#include "cuda/kernels/mixer_lines.cuh"

/* The hidden unit that is stored at `position`. */
__device__ __forceinline__ unsigned unit_at(unsigned position)
{
    return position / SIDE * SIDE + position % 8 * 2 + position / 8 % 2;
}

/* The parameters in device memory: w1 is [hidden, w1_cols], and w2 is [out, hidden]. */
struct MixerParameters {
    const mt_bf16 *w1, *w2;
    const float *b1, *b2;
    int in, hidden, out, w1_cols;
    bool is_aligned; /* all rows of both weights start on 16-byte boundaries */
};

template <int WIDTH> struct Weights {
    Matrix<WIDTH, WIDTH> w1; /* [positions, inputs] */
    Matrix<WIDTH, WIDTH> w2; /* [outputs, positions] */
    float b1[WIDTH];         /* by position */

    /* Load the chunk that starts at hidden unit `chunk`. A barrier must follow. */
    __device__ void load(const MixerParameters &p, int chunk)
    {
        unsigned thread = unhoisted(threadIdx.x, chunk);
        int unit = chunk + static_cast<int>(unit_at(thread));
        float bias = thread < WIDTH && unit < p.hidden ? p.b1[unit] : 0;
        if (p.is_aligned)
            load_matrices<true>(p, chunk, thread);
        else
            load_matrices<false>(p, chunk, thread);
        if (thread < WIDTH)
            b1[thread] = bias;
    }

    /* Eight adjacent threads take eight lines of one plane, so that their stores share no bank. An aligned
     * load may take in w1's spare columns, which hold zeros. */
    template <bool ALIGNED>
    __device__ void load_matrices(const MixerParameters &p, int chunk, unsigned thread)
    {
        constexpr int PASS_LINES = BLOCK * VECTOR / WIDTH, PASSES = (WIDTH + PASS_LINES - 1) / PASS_LINES;
        /* Aligned loads are all in flight at once. The others would need too many registers for that. */
        constexpr int TOGETHER = ALIGNED ? PASSES : 1;
        unsigned line = thread / WIDTH * 8 + thread % 8;
        auto col = static_cast<int>(thread % WIDTH / 8 * VECTOR);
#pragma unroll 1
        for (; line < WIDTH; line += TOGETHER * PASS_LINES) {
            uint4 first[TOGETHER];
            uint4 second[TOGETHER];
#pragma unroll
            for (int i = 0; i < TOGETHER; i++) {
                int unit = chunk + static_cast<int>(unit_at(line)) + i * PASS_LINES;
                int output = static_cast<int>(line) + i * PASS_LINES;
                first[i] =
                    load_eight<ALIGNED>(p.w1 + (unit * p.w1_cols + col), unit < p.hidden ? p.in - col : 0);
                second[i] = load_eight<ALIGNED>(p.w2 + (output * p.hidden + chunk + col),
                                                output < p.out ? p.hidden - chunk - col : 0);
            }
#pragma unroll
            for (int i = 0; i < TOGETHER; i++) {
                w1.vector(line + i * PASS_LINES, col) = first[i];
                store_by_position(line + i * PASS_LINES, col, second[i]);
            }
        }
    }

    /* Store w2's values for eight hidden units from `unit`. */
    __device__ void store_by_position(unsigned line, unsigned unit, uint4 w)
    {
        auto evens = [](uint32_t a, uint32_t b) { return (a & 0xffffU) | b << 16; };
        auto odds = [](uint32_t a, uint32_t b) { return a >> 16 | (b & 0xffff0000U); };
        mt_bf16 *to = w2.values + w2.offset(line, unit / SIDE * SIDE) + unit % SIDE / 2;
        *reinterpret_cast<uint2 *>(to) = {evens(w.x, w.y), evens(w.z, w.w)};
        *reinterpret_cast<uint2 *>(to + w2.PLANE) = {odds(w.x, w.y), odds(w.z, w.w)};
    }
};

#endif
