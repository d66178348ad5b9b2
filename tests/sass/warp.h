/* warp.h - a warp's state, and how an instruction reads and writes its operands.
 *
 * A register is a row with a word for each lane, and a predicate is a mask with a bit for each. An
 * instruction computes whole rows, in loops that the compiler vectorises, and sass_write keeps only the
 * lanes that execute. A uniform register is a row of 32 equal words. */
#ifndef SASS_WARP_H
#define SASS_WARP_H

#include "sass/block.h"

#include <string.h>

enum { SASS_LANES = 32, SASS_CONVERGENCE_BARRIERS = 16 };
#define SASS_ALL_LANES 0xffffffffU
#define SASS_EACH_LANE(lane) for (int lane = 0; lane < SASS_LANES; lane++)
/* Only the lanes of a mask, in rising order. */
#define SASS_LANES_OF(lane, mask) \
    for (uint32_t left_ = (mask), lane = 0; left_ && (lane = __builtin_ctz(left_), true); left_ &= left_ - 1)
#define SASS_INLINE static inline __attribute__((always_inline))

typedef union sass_row {
    uint32_t u[SASS_LANES];
    int32_t i[SASS_LANES];
    float f[SASS_LANES];
} sass_row;

/* A pair of registers: the even one holds the low word. */
typedef union sass_wide_row {
    uint64_t u[SASS_LANES];
    int64_t i[SASS_LANES];
    double f[SASS_LANES];
} sass_wide_row;

typedef enum sass_wait { SASS_READY, SASS_AT_BSYNC, SASS_AT_WARPSYNC, SASS_AT_BLOCK_BARRIER } sass_wait;

/* Lanes that run together. A warp is one path until a branch divides it. */
typedef struct sass_path {
    uint32_t lanes;
    int next; /* the index of its next instruction */
    sass_wait wait;
    uint32_t awaited; /* the convergence barrier of a BSYNC, or the lanes of a WARPSYNC */
} sass_path;

/* One LDGSTS, from its issue until the wait that covers it. */
typedef struct sass_pending_copy {
    uint32_t lanes;
    int bytes;     /* per lane */
    int64_t group; /* the count of commits before it */
    sass_row to;   /* addresses in shared memory */
    unsigned char data[SASS_LANES][16];
} sass_pending_copy;

struct sass_warp {
    sass_row registers[SASS_REGISTERS];
    uint32_t predicates[SASS_PREDICATES];
    sass_block *block;
    int index; /* in its block */

    sass_path path;     /* the running one; it has no lanes while the warp cannot go on */
    uint32_t executing; /* the lanes of `path` whose guard holds for the current instruction */
    uint32_t alive;     /* the lanes that have not exited */
    sass_path parked[SASS_LANES];
    int parked_count;
    uint32_t convergence[SASS_CONVERGENCE_BARRIERS]; /* the lanes that each BSSY expects back */

    sass_pending_copy *copies; /* oldest first */
    int copy_count, copy_room;
    int64_t committed_groups;
    int commit_scoreboard; /* the one that counts those groups */

    unsigned char *local_memory; /* the kernel's stack_bytes for each lane in turn */
};

/* Abandon the block, with a message that names the thread and the current instruction. */
_Noreturn void sass_fault(const sass_warp *warp, uint32_t lane, cudaError_t code, const char *format, ...)
    GPUSIM_PRINTF(4);

/* Let the warp's paths that wait at the block's barrier go on. In instructions/control.c. */
void sass_leave_barrier(sass_warp *warp);

/* Bytes of constant bank 0. Faults where the bank holds nothing that is modelled. */
const unsigned char *sass_constant(const sass_warp *warp, uint32_t lane, int64_t offset, int bytes);

SASS_INLINE sass_row sass_broadcast(uint32_t word)
{
    sass_row row;
    SASS_EACH_LANE(l)
        row.u[l] = word;
    return row;
}

/* Word `word` of an operand that may span several registers, with no regard to its decorations. */
SASS_INLINE sass_row sass_read_word(const sass_warp *warp, const sass_operand *operand, int word)
{
    if (operand->kind == SASS_REGISTER)
        return warp->registers[operand->index == SASS_RZ ? SASS_RZ : operand->index + word];
    uint32_t bits = (uint32_t)((uint64_t)operand->value >> (word ? 32 : 0));
    if (operand->kind == SASS_CONSTANT)
        memcpy(&bits, sass_constant(warp, 0, operand->value + 4 * word, 4), 4);
    return sass_broadcast(bits);
}

SASS_INLINE sass_row sass_read(const sass_warp *warp, const sass_operand *operand)
{
    return sass_read_word(warp, operand, 0);
}

/* With its - or ~ applied. */
SASS_INLINE sass_row sass_read_integer(const sass_warp *warp, const sass_operand *operand)
{
    sass_row row = sass_read(warp, operand);
    uint32_t flip = operand->negate || operand->invert ? ~0U : 0;
    uint32_t one = operand->negate;
    SASS_EACH_LANE(l)
        row.u[l] = (row.u[l] ^ flip) + one;
    return row;
}

/* With - and | | applied to the sign bits in `signs`. */
SASS_INLINE sass_row sass_apply_signs(sass_row row, const sass_operand *operand, uint32_t signs)
{
    uint32_t keep = operand->absolute ? ~signs : ~0U;
    uint32_t flip = operand->negate ? signs : 0;
    SASS_EACH_LANE(l)
        row.u[l] = (row.u[l] & keep) ^ flip;
    return row;
}

#define SASS_SIGN 0x80000000U

SASS_INLINE sass_row sass_flush_subnormals(sass_row row)
{
    SASS_EACH_LANE(l)
        row.u[l] &= row.u[l] & 0x7f800000U ? ~0U : SASS_SIGN;
    return row;
}

/* Operand `place` of the instruction, with its signs and the instruction's .FTZ applied. */
SASS_INLINE sass_row sass_read_float(const sass_warp *warp, const sass_instruction *in, int place)
{
    sass_row row = sass_apply_signs(sass_read(warp, &in->operands[place]), &in->operands[place], SASS_SIGN);
    return SASS_HAS(in, FTZ) ? sass_flush_subnormals(row) : row;
}

SASS_INLINE sass_wide_row sass_join(sass_row low, sass_row high)
{
    sass_wide_row row;
    SASS_EACH_LANE(l)
        row.u[l] = low.u[l] | (uint64_t)high.u[l] << 32;
    return row;
}

SASS_INLINE sass_wide_row sass_read_wide(const sass_warp *warp, const sass_operand *operand)
{
    return sass_join(sass_read_word(warp, operand, 0), sass_read_word(warp, operand, 1));
}

SASS_INLINE sass_wide_row sass_read_double(const sass_warp *warp, const sass_operand *operand)
{
    return sass_join(sass_read_word(warp, operand, 0),
                     sass_apply_signs(sass_read_word(warp, operand, 1), operand, SASS_SIGN));
}

SASS_INLINE uint32_t sass_read_predicate(const sass_warp *warp, const sass_operand *operand)
{
    return warp->predicates[operand->index] ^ (operand->invert ? SASS_ALL_LANES : 0);
}

SASS_INLINE sass_row sass_select(uint32_t mask, sass_row if_set, sass_row if_clear)
{
    sass_row row;
    SASS_EACH_LANE(l) {
        uint32_t chosen = 0 - (mask >> l & 1);
        row.u[l] = (if_set.u[l] & chosen) | (if_clear.u[l] & ~chosen);
    }
    return row;
}

SASS_INLINE void sass_write_word(sass_warp *warp, const sass_operand *operand, int word, sass_row row)
{
    if (operand->index == SASS_RZ)
        return;
    sass_row *target = &warp->registers[operand->index + word];
    if (warp->executing == SASS_ALL_LANES || operand->index >= SASS_FIRST_UNIFORM_REGISTER)
        *target = row;
    else
        *target = sass_select(warp->executing, row, *target);
}

SASS_INLINE void sass_write(sass_warp *warp, const sass_operand *operand, sass_row row)
{
    sass_write_word(warp, operand, 0, row);
}

SASS_INLINE void sass_write_wide(sass_warp *warp, const sass_operand *operand, sass_wide_row row)
{
    sass_row low;
    sass_row high;
    SASS_EACH_LANE(l) {
        low.u[l] = (uint32_t)row.u[l];
        high.u[l] = (uint32_t)(row.u[l] >> 32);
    }
    sass_write_word(warp, operand, 0, low);
    sass_write_word(warp, operand, 1, high);
}

/* A GPU's fp32 arithmetic gives only one NaN. */
SASS_INLINE sass_row sass_unify_nans(sass_row row)
{
    SASS_EACH_LANE(l)
        row.u[l] = (row.i[l] & 0x7fffffff) > 0x7f800000 ? 0x7fffffffU : row.u[l];
    return row;
}

/* To the instruction's first operand, with its .SAT and .FTZ applied. */
SASS_INLINE void sass_write_float(sass_warp *warp, const sass_instruction *in, sass_row row)
{
    if (SASS_HAS(in, SAT))
        SASS_EACH_LANE(l)
            row.f[l] = row.f[l] > 1 ? 1 : row.f[l] > 0 ? row.f[l] : 0;
    row = sass_unify_nans(row);
    sass_write(warp, &in->operands[0], SASS_HAS(in, FTZ) ? sass_flush_subnormals(row) : row);
}

SASS_INLINE void sass_write_predicate(sass_warp *warp, const sass_operand *operand, uint32_t mask)
{
    uint32_t written = operand->index >= SASS_FIRST_UNIFORM_PREDICATE ? SASS_ALL_LANES : warp->executing;
    uint32_t *target = &warp->predicates[operand->index];
    if (operand->index != SASS_PT)
        *target = (*target & ~written) | (mask & written);
}

/* Of floats: the minimum in the lanes of `takes_minimum`, and elsewhere the maximum. -0 is below 0, and a
 * number wins over a NaN unless the instruction has .NAN. */
SASS_INLINE sass_row sass_min_or_max(const sass_instruction *in, sass_row a, sass_row b,
                                     uint32_t takes_minimum)
{
    uint32_t a_is_less = 0;
    uint32_t a_is_nan = 0;
    uint32_t b_is_nan = 0;
    SASS_EACH_LANE(l) {
        a_is_less |= (uint32_t)((a.f[l] < b.f[l]) | ((a.f[l] == b.f[l]) & (a.i[l] < 0))) << l;
        a_is_nan |= (uint32_t)(a.f[l] != a.f[l]) << l;
        b_is_nan |= (uint32_t)(b.f[l] != b.f[l]) << l;
    }
    uint32_t takes_a = ~(a_is_less ^ takes_minimum) & ~(a_is_nan | b_is_nan);
    return sass_select(takes_a | (SASS_HAS(in, NAN) ? a_is_nan : b_is_nan), a, b);
}

/* The lanes in which one of the outcomes of a comparison was met. The others are unordered. */
SASS_INLINE uint32_t sass_compare(const sass_instruction *in, uint32_t less, uint32_t equal, uint32_t greater)
{
    return (in->comparison & SASS_LESS ? less : 0) | (in->comparison & SASS_EQUAL ? equal : 0) |
           (in->comparison & SASS_GREATER ? greater : 0) |
           (in->comparison & SASS_UNORDERED ? ~(less | equal | greater) : 0);
}

/* By the instruction's .AND, .OR or .XOR. */
SASS_INLINE uint32_t sass_combine(const sass_instruction *in, uint32_t a, uint32_t b)
{
    if (SASS_HAS(in, XOR))
        return a ^ b;
    return SASS_HAS(in, OR) ? a | b : a & b;
}

/* For "Q Q a b p": the first predicate gets the comparison and the second its opposite, each combined
 * with p. */
SASS_INLINE void sass_write_comparison(sass_warp *warp, const sass_instruction *in, uint32_t holds)
{
    uint32_t other = sass_read_predicate(warp, &in->operands[4]);
    sass_write_predicate(warp, &in->operands[0], sass_combine(in, holds, other));
    sass_write_predicate(warp, &in->operands[1], sass_combine(in, ~holds, other));
}

#endif
