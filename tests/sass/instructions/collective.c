/* collective.c - shuffles, votes and reductions among the lanes of a warp. */
#include "sass/warp.h"

typedef enum shuffle_kind { BY_INDEX, UP, DOWN, BUTTERFLY } shuffle_kind;

/* SHFL p, d, a, b, limits, as PTX's shfl.sync: `limits` has the last lane of a segment in its low byte, and
 * the bits that number the segments in the next. p is set where the source is within the segment. */
SASS_INLINE void shuffle(sass_warp *warp, const sass_instruction *in, shuffle_kind kind)
{
    sass_row values = sass_read(warp, &in->operands[2]);
    sass_row b = sass_read(warp, &in->operands[3]);
    sass_row limits = sass_read(warp, &in->operands[4]);
    sass_row sources;
    uint32_t in_range = 0;
    SASS_EACH_LANE(l) {
        int segment_bits = limits.i[l] >> 8 & 31;
        int bound = (l & segment_bits) | (limits.i[l] & 31 & ~segment_bits);
        int amount = b.i[l] & 31;
        const int wanted[] = {[BY_INDEX] = (l & segment_bits) | (amount & ~segment_bits),
                              [UP] = l - amount,
                              [DOWN] = l + amount,
                              [BUTTERFLY] = l ^ amount};
        bool is_in_range = kind == UP ? wanted[kind] >= bound : wanted[kind] <= bound;
        sources.i[l] = is_in_range ? wanted[kind] : l;
        in_range |= (uint32_t)is_in_range << l;
    }
    SASS_LANES_OF(l, warp->executing == SASS_ALL_LANES ? 0 : warp->executing)
        if (!(warp->executing >> sources.u[l] & 1))
            sass_fault(warp, l, cudaErrorLaunchFailure, "it reads lane %u, which does not take part",
                       sources.u[l]);
    sass_row received;
    SASS_EACH_LANE(l)
        received.u[l] = values.u[sources.u[l]];
    sass_write(warp, &in->operands[1], received);
    sass_write_predicate(warp, &in->operands[0], in_range);
}

#define SHUFFLE(name, kind)                                       \
    static void name(sass_warp *warp, const sass_instruction *in) \
    {                                                             \
        shuffle(warp, in, kind);                                  \
    }
SHUFFLE(shuffle_by_index, BY_INDEX)
SHUFFLE(shuffle_up, UP)
SHUFFLE(shuffle_down, DOWN)
SHUFFLE(shuffle_butterfly, BUTTERFLY)

/* VOTE [ballot,] verdict, p */
static void vote(sass_warp *warp, const sass_instruction *in, bool needs_all)
{
    uint32_t ballot = warp->executing & sass_read_predicate(warp, &in->operands[2]);
    bool is_carried = needs_all ? ballot == warp->executing : ballot != 0;
    sass_write(warp, &in->operands[0], sass_broadcast(ballot));
    sass_write_predicate(warp, &in->operands[1], is_carried ? SASS_ALL_LANES : 0);
}

static void vote_any(sass_warp *warp, const sass_instruction *in)
{
    vote(warp, in, false);
}

static void vote_all(sass_warp *warp, const sass_instruction *in)
{
    vote(warp, in, true);
}

/* With no operation named, REDUX takes the bitwise and. */
static uint32_t reduce_two(const sass_instruction *in, uint32_t a, uint32_t b)
{
    bool is_less = SASS_HAS(in, S32) ? (int32_t)a < (int32_t)b : a < b;
    if (SASS_HAS(in, MIN) || SASS_HAS(in, MAX))
        return is_less == SASS_HAS(in, MIN) ? a : b;
    return SASS_HAS(in, SUM) ? a + b : sass_combine(in, a, b);
}

static void reduce(sass_warp *warp, const sass_instruction *in)
{
    sass_row values = sass_read(warp, &in->operands[1]);
    uint32_t result = values.u[__builtin_ctz(warp->executing)];
    SASS_LANES_OF(l, warp->executing & (warp->executing - 1))
        result = reduce_two(in, result, values.u[l]);
    sass_write(warp, &in->operands[0], sass_broadcast(result));
}

/* clang-format off */
const sass_form sass_collective_forms[] = {
    {"SHFL.IDX",  "",                       "Q D w w w", SASS_SHARED_MEMORY,  shuffle_by_index},
    {"SHFL.UP",   "",                       "Q D w w w", SASS_SHARED_MEMORY,  shuffle_up},
    {"SHFL.DOWN", "",                       "Q D w w w", SASS_SHARED_MEMORY,  shuffle_down},
    {"SHFL.BFLY", "",                       "Q D w w w", SASS_SHARED_MEMORY,  shuffle_butterfly},
    {"VOTE.ANY",  "",                       "D? Q p",    SASS_ALU,            vote_any},
    {"VOTE.ALL",  "",                       "D? Q p",    SASS_ALU,            vote_all},
    {"VOTEU.ANY", "",                       "D? Q p",    SASS_UNIFORM,        vote_any},
    {"VOTEU.ALL", "",                       "D? Q p",    SASS_UNIFORM,        vote_all},
    {"REDUX",     "SUM MIN MAX OR XOR S32", "D w",       SASS_TRANSCENDENTAL, reduce},
    {0}};
/* clang-format on */
