/* move.c - copy values between registers, predicates, special registers and the constant bank. */
#include "sass/instructions/memory.h"

static void move(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0], sass_read(warp, &in->operands[1]));
}

static void select_word(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *op = in->operands;
    sass_write(
        warp, &op[0],
        sass_select(sass_read_predicate(warp, &op[3]), sass_read(warp, &op[1]), sass_read(warp, &op[2])));
}

/* R2UR: the compiler has proved that the lanes agree, or asks for the first one's value. */
static void to_uniform(sass_warp *warp, const sass_instruction *in)
{
    sass_row row = sass_read(warp, &in->operands[1]);
    sass_write(warp, &in->operands[0], sass_broadcast(row.u[__builtin_ctz(warp->executing)]));
}

static sass_row thread_indices(const sass_warp *warp, int axis)
{
    uint3 extent = warp->block->launch.block;
    const uint32_t extents[] = {extent.x, extent.y, extent.z};
    const uint32_t strides[] = {1, extent.x, extent.x * extent.y};
    bool is_one_row = extent.y == 1 && extent.z == 1;
    sass_row row;
    SASS_EACH_LANE(l) {
        uint32_t thread = (uint32_t)(warp->index * SASS_LANES + l);
        row.u[l] = axis == 0 && is_one_row ? thread : thread / strides[axis] % extents[axis];
    }
    return row;
}

static sass_row special_register(const sass_warp *warp, sass_special special)
{
    const uint32_t block[] = {warp->block->index.x, warp->block->index.y, warp->block->index.z};
    sass_row row = sass_broadcast(0);
    switch (special) {
    case SASS_SR_TID_X:
    case SASS_SR_TID_Y:
    case SASS_SR_TID_Z:
        return thread_indices(warp, (int)special - SASS_SR_TID_X);
    case SASS_SR_CTAID_X:
    case SASS_SR_CTAID_Y:
    case SASS_SR_CTAID_Z:
        return sass_broadcast(block[special - SASS_SR_CTAID_X]);
    case SASS_SR_LANEID:
        SASS_EACH_LANE(l)
            row.i[l] = l;
        break;
    case SASS_SR_BLOCK_IN_CLUSTER: /* a launch without clusters has one block in each */
    case SASS_SR_ZERO:
        break;
    }
    return row;
}

static void read_special(sass_warp *warp, const sass_instruction *in)
{
    sass_write(warp, &in->operands[0], special_register(warp, in->operands[1].index));
}

/* CS2R reads 64 bits. It serves to clear two registers at once. */
static void read_special_pair(sass_warp *warp, const sass_instruction *in)
{
    read_special(warp, in);
    sass_write_word(warp, &in->operands[0], 1, sass_broadcast(0));
}

static void load_constant(sass_warp *warp, const sass_instruction *in)
{
    const sass_operand *source = &in->operands[1];
    int bytes = sass_access_bytes(in);
    bool is_uniform = source->index == SASS_RZ;
    sass_row offsets = sass_short_addresses(warp, source);
    sass_transfer loaded = {0};
    SASS_LANES_OF(l, is_uniform ? 1 : warp->executing) {
        sass_require_alignment(warp, l, offsets.u[l], bytes);
        sass_load_lane(&loaded, l, sass_constant(warp, l, offsets.i[l], bytes), bytes);
    }
    for (int word = 0; is_uniform && 4 * word < bytes; word++)
        loaded.words[word] = sass_broadcast(loaded.words[word].u[0]);
    sass_write_loaded(warp, in, &loaded);
}

/* P2R d, PR, a, mask: a, with the predicates P0 to P6 in the mask's bits. .B1 to .B3 put them in that byte.
 */
static void pack_predicates(sass_warp *warp, const sass_instruction *in)
{
    sass_row result = sass_read(warp, &in->operands[2]);
    int shift = SASS_HAS(in, B3) ? 24 : 8 * SASS_HAS(in, B1) + 16 * SASS_HAS(in, B2);
    for (int p = 0; p < SASS_PT; p++)
        if (in->operands[3].value >> p & 1)
            SASS_EACH_LANE(l)
                result.u[l] = (result.u[l] & ~(1U << (p + shift))) | (warp->predicates[p] >> l & 1)
                                                                         << (p + shift);
    sass_write(warp, &in->operands[0], result);
}

/* R2P PR, a [, mask]: the reverse. */
static void unpack_predicates(sass_warp *warp, const sass_instruction *in)
{
    sass_row a = sass_read(warp, &in->operands[1]);
    int64_t chosen = in->operands[2].kind == SASS_IMMEDIATE ? in->operands[2].value : -1;
    for (int p = 0; p < SASS_PT; p++) {
        uint32_t holds = 0;
        SASS_EACH_LANE(l)
            holds |= (a.u[l] >> (p + 8 * in->operands[1].byte) & 1) << l;
        if (chosen >> p & 1)
            sass_write_predicate(warp, &(sass_operand){.index = (uint16_t)p}, holds);
    }
}

/* clang-format off */
const sass_form sass_move_forms[] = {
    {"MOV",     "",                 "D w",     SASS_ALU,        move},
    {"SEL",     "",                 "D w w p", SASS_ALU,        select_word},
    {"R2UR",    "",                 "D w",     SASS_ISSUE_ONLY, to_uniform},
    {"S2R",     "",                 "D s",     SASS_ISSUE_ONLY, read_special},
    {"S2UR",    "",                 "D s",     SASS_ISSUE_ONLY, read_special},
    {"CS2R",    "",                 "D s",     SASS_ALU,        read_special_pair},
    {"LDC",     "U8 S8 U16 S16 64", "D k",     SASS_ISSUE_ONLY, load_constant},
    {"P2R",     "B1 B2 B3",         "D P w n", SASS_ALU,        pack_predicates},
    {"R2P",     "",                 "P y n?",  SASS_ALU,        unpack_predicates},
    {0}};
/* clang-format on */
