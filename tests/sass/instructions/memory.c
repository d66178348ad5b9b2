/* memory.c - loads and stores in global, shared and local memory, and copies from global to shared.
 *
 * Every access must be aligned to its full width and lie within what the kernel may touch. A copy completes
 * only at the wait that must cover it, and until then its destination holds poison. */
#include "sass/instructions/memory.h"

#include "gpusim/access.h"
#include "sass/recorder.h"

int sass_access_bytes(const sass_instruction *in)
{
    if (SASS_HAS(in, 128) || SASS_HAS(in, 64))
        return SASS_HAS(in, 128) ? 16 : 8;
    if (SASS_HAS(in, U16) || SASS_HAS(in, S16))
        return 2;
    return SASS_HAS(in, U8) || SASS_HAS(in, S8) ? 1 : 4;
}

void sass_write_loaded(sass_warp *warp, const sass_instruction *in, sass_transfer *loaded)
{
    int bytes = sass_access_bytes(in);
    if (SASS_HAS(in, S8) || SASS_HAS(in, S16))
        SASS_EACH_LANE(l)
            loaded->words[0].i[l] = (int32_t)(loaded->words[0].u[l] << (32 - 8 * bytes)) >> (32 - 8 * bytes);
    for (int word = 0; 4 * word < bytes; word++)
        sass_write_word(warp, &in->operands[0], word, loaded->words[word]);
}

/* Where each executing lane's bytes are on the host. */
typedef struct places {
    unsigned char *of[SASS_LANES];
} places;

static void load(sass_warp *warp, const sass_instruction *in, const places *from)
{
    int bytes = sass_access_bytes(in);
    sass_transfer loaded = {0};
    SASS_LANES_OF(l, warp->executing)
        sass_load_lane(&loaded, l, from->of[l], bytes);
    sass_write_loaded(warp, in, &loaded);
}

static void store(const sass_warp *warp, const sass_instruction *in, const places *to)
{
    int bytes = sass_access_bytes(in);
    for (int word = 0; 4 * word < bytes; word++) {
        sass_row values = sass_read_word(warp, &in->operands[1], word);
        SASS_LANES_OF(l, warp->executing) {
            if (bytes >= 4)
                memcpy(to->of[l] + 4 * word, &values.u[l], 4);
            else if (bytes == 2)
                memcpy(to->of[l], &values.u[l], 2);
            else
                *to->of[l] = (unsigned char)values.u[l];
        }
    }
}

/* Global memory */

static sass_wide_row global_addresses(const sass_warp *warp, const sass_operand *operand)
{
    sass_operand base = {.kind = SASS_REGISTER, .index = operand->index};
    sass_operand uniform = {.kind = SASS_REGISTER, .index = operand->uniform};
    sass_wide_row addresses = sass_join(
        sass_read(warp, &base), operand->is_wide ? sass_read_word(warp, &base, 1) : sass_broadcast(0));
    uint64_t offset = (uint64_t)operand->value + sass_read_wide(warp, &uniform).u[0];
    SASS_EACH_LANE(l)
        addresses.u[l] += offset;
    return addresses;
}

SASS_INLINE unsigned char *locate(const sass_warp *warp, uint32_t lane, uintptr_t address, int bytes,
                                  bool write)
{
    sass_block *block = warp->block;
    if (gpusim_span_holds(block->unchecked[block->current], address, (size_t)bytes))
        return (unsigned char *)address; /* NOLINT(performance-no-int-to-ptr): it is a host address too */
    sass_location found = block->launch.locate(block->launch.context, address, (size_t)bytes, write);
    if (!found.host)
        sass_fault(warp, lane, cudaErrorIllegalAddress, "%s of %d bytes at %#zx: %s",
                   write ? "write" : "read", bytes, (size_t)address, found.refusal);
    block->unchecked[block->current] = found.unchecked;
    return found.host;
}

static places global_places(const sass_warp *warp, const sass_instruction *in, bool write)
{
    int bytes = sass_access_bytes(in);
    sass_wide_row addresses = global_addresses(warp, &in->operands[write ? 0 : 1]);
    places found;
    SASS_LANES_OF(l, warp->executing) {
        sass_require_alignment(warp, l, addresses.u[l], bytes);
        found.of[l] = locate(warp, l, addresses.u[l], bytes, write);
    }
    if (warp->block->launch.recorder)
        sass_record_global(warp->block->launch.recorder, warp->executing, &addresses, write);
    return found;
}

static void load_global(sass_warp *warp, const sass_instruction *in)
{
    places from = global_places(warp, in, false);
    load(warp, in, &from);
}

static void store_global(sass_warp *warp, const sass_instruction *in)
{
    places to = global_places(warp, in, true);
    store(warp, in, &to);
}

/* Shared memory */

sass_row sass_shared_addresses(const sass_warp *warp, const sass_operand *operand, uint32_t lanes, int bytes,
                               bool write)
{
    enum { WINDOW_MASK = 0xffffff }; /* on sm_90, the bits above it are the block's rank in its cluster */
    const sass_block *block = warp->block;
    sass_row addresses = sass_short_addresses(warp, operand);
    uint32_t suspects = block->launch.traps_poison || block->own_shared.bytes < (size_t)bytes ? lanes : 0;
    uint32_t first = (uint32_t)block->own_shared.start;
    uint32_t last_offset = (uint32_t)block->own_shared.bytes - (uint32_t)bytes;
    SASS_EACH_LANE(l) {
        uint32_t address = addresses.u[l] &= WINDOW_MASK;
        suspects |= (uint32_t)((address - first > last_offset) | ((address & (uint32_t)(bytes - 1)) != 0))
                    << l;
    }
    SASS_LANES_OF(l, suspects & lanes) {
        uint32_t address = addresses.u[l];
        sass_require_alignment(warp, l, address, bytes);
        if (!gpusim_span_holds(block->own_shared, address, (size_t)bytes))
            sass_fault(warp, l, cudaErrorIllegalAddress,
                       "%d bytes at offset %td are outside the %zu of shared memory", bytes,
                       (ptrdiff_t)(address - block->own_shared.start), block->own_shared.bytes);
        if (!write && block->launch.traps_poison &&
            gpusim_holds_poison(block->shared + address, (size_t)bytes))
            sass_fault(warp, l, cudaErrorLaunchFailure, "read of poison in shared memory, offset %zu",
                       (size_t)(address - block->own_shared.start));
    }
    if (block->launch.recorder)
        sass_record_shared(block->launch.recorder, lanes, &addresses, bytes);
    return addresses;
}

static places shared_places(const sass_warp *warp, const sass_instruction *in, bool write)
{
    sass_row addresses = sass_shared_addresses(warp, &in->operands[write ? 0 : 1], warp->executing,
                                               sass_access_bytes(in), write);
    places found;
    SASS_LANES_OF(l, warp->executing)
        found.of[l] = warp->block->shared + addresses.u[l];
    return found;
}

static void load_shared(sass_warp *warp, const sass_instruction *in)
{
    places from = shared_places(warp, in, false);
    load(warp, in, &from);
}

static void store_shared(sass_warp *warp, const sass_instruction *in)
{
    places to = shared_places(warp, in, true);
    store(warp, in, &to);
}

/* Local memory: a thread's stack, for spills and for arrays that are indexed at run time. */

static places local_places(const sass_warp *warp, const sass_instruction *in, bool write)
{
    int bytes = sass_access_bytes(in);
    gpusim_span stack = {0, (size_t)warp->block->launch.kernel->stack_bytes};
    sass_row addresses = sass_short_addresses(warp, &in->operands[write ? 0 : 1]);
    places found;
    SASS_LANES_OF(l, warp->executing) {
        sass_require_alignment(warp, l, addresses.u[l], bytes);
        if (!gpusim_span_holds(stack, addresses.u[l], (size_t)bytes))
            sass_fault(warp, l, cudaErrorIllegalAddress,
                       "%d bytes at offset %d are outside the %zu of the stack", bytes, addresses.i[l],
                       stack.bytes);
        found.of[l] = warp->local_memory + l * stack.bytes + addresses.u[l];
    }
    return found;
}

static void load_local(sass_warp *warp, const sass_instruction *in)
{
    places from = local_places(warp, in, false);
    load(warp, in, &from);
}

static void store_local(sass_warp *warp, const sass_instruction *in)
{
    places to = local_places(warp, in, true);
    store(warp, in, &to);
}

/* cp.async */

static sass_pending_copy *new_copy(sass_warp *warp, int bytes)
{
    if (warp->copy_count == warp->copy_room) {
        warp->copy_room = 2 * warp->copy_room + 8;
        warp->copies = gpusim_resize(warp->copies, (size_t)warp->copy_room * sizeof *warp->copies);
    }
    sass_pending_copy *copy = &warp->copies[warp->copy_count++];
    *copy = (sass_pending_copy){.lanes = warp->executing, .bytes = bytes, .group = warp->committed_groups};
    return copy;
}

/* LDGSTS [shared], [global] [, reads]: a lane that does not read copies zeros. With .ZFILL, the low bits of
 * the global address count the zeros that take the place of the last bytes. */
static void start_copy(sass_warp *warp, const sass_instruction *in)
{
    int bytes = sass_access_bytes(in);
    uint32_t reading = warp->executing & sass_read_predicate(warp, &in->operands[2]);
    sass_wide_row from = global_addresses(warp, &in->operands[1]);
    sass_pending_copy *copy = new_copy(warp, bytes);
    SASS_LANES_OF(l, reading) {
        int zeros = SASS_HAS(in, ZFILL) ? (int)(from.u[l] % (unsigned)bytes) : 0;
        from.u[l] -= (unsigned)zeros;
        sass_require_alignment(warp, l, from.u[l], bytes);
        memcpy(copy->data[l], locate(warp, l, from.u[l], bytes - zeros, false), (size_t)(bytes - zeros));
    }
    if (warp->block->launch.recorder)
        sass_record_global(warp->block->launch.recorder, reading, &from, false);
    copy->to = sass_shared_addresses(warp, &in->operands[0], copy->lanes, bytes, true);
    SASS_LANES_OF(l, copy->lanes)
        gpusim_write_pattern(warp->block->shared + copy->to.u[l], (size_t)bytes, GPUSIM_POISON);
}

/* LDGDEPBAR closes a group of copies, and counts it on a scoreboard. */
static void commit_copies(sass_warp *warp, const sass_instruction *in)
{
    warp->committed_groups++;
    warp->commit_scoreboard = in->schedule.write_scoreboard;
}

/* DEPBAR.LE scoreboard, count: wait until the scoreboard counts no more than that. Any other load has
 * already completed here. */
static void await_copies(sass_warp *warp, const sass_instruction *in)
{
    if (in->operands[0].index != warp->commit_scoreboard)
        return;
    int64_t first_pending = warp->committed_groups - in->operands[1].value;
    int completed = 0;
    for (; completed < warp->copy_count && warp->copies[completed].group < first_pending; completed++) {
        const sass_pending_copy *copy = &warp->copies[completed];
        SASS_LANES_OF(l, copy->lanes)
            memcpy(warp->block->shared + copy->to.u[l], copy->data[l], (size_t)copy->bytes);
    }
    warp->copy_count -= completed;
    if (completed > 0)
        memmove(warp->copies, warp->copies + completed, (size_t)warp->copy_count * sizeof *warp->copies);
}

#define SIZES "U8 S8 U16 S16 64 128"
#define CACHE_HINTS " CONSTANT EF EL LU NA BYPASS LTC64B LTC128B LTC256B STRONG SM GPU SYS"

/* clang-format off */
const sass_form sass_memory_forms[] = {
    {"LDG.E",     SIZES CACHE_HINTS,          "D a",    SASS_GLOBAL_MEMORY, load_global},
    {"STG.E",     SIZES CACHE_HINTS,          "a w",    SASS_GLOBAL_MEMORY, store_global},
    {"LDS",       SIZES,                      "D a",    SASS_SHARED_MEMORY, load_shared},
    {"STS",       SIZES,                      "a w",    SASS_SHARED_MEMORY, store_shared},
    {"LDL",       SIZES " LU",                "D a",    SASS_GLOBAL_MEMORY, load_local},
    {"STL",       SIZES,                      "a w",    SASS_GLOBAL_MEMORY, store_local},
    {"LDGSTS.E",  "64 128 ZFILL" CACHE_HINTS, "a a p?", SASS_ASYNC_COPY,    start_copy},
    {"LDGDEPBAR", "",                         "",       SASS_COMMIT_COPIES, commit_copies},
    {"DEPBAR.LE", "",                         "b n",    SASS_AWAIT_COPIES,  await_copies},
    {0}};
/* clang-format on */
