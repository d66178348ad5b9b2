/* memory.h - what the instructions that load and store share: sizes, addresses and their checks. */
#ifndef SASS_MEMORY_H
#define SASS_MEMORY_H

#include "sass/warp.h"

/* The registers of a load or a store: up to 16 bytes for each lane. */
typedef struct sass_transfer {
    sass_row words[4];
} sass_transfer;

/* Per lane, from the instruction's type: 4 if it names none. */
int sass_access_bytes(const sass_instruction *in);

/* The 32-bit addresses of shared, local and constant memory. */
SASS_INLINE sass_row sass_short_addresses(const sass_warp *warp, const sass_operand *operand)
{
    sass_row addresses = warp->registers[operand->index];
    uint32_t offset = warp->registers[operand->uniform].u[0] + (uint32_t)operand->value;
    uint32_t scale = operand->scale;
    SASS_EACH_LANE(l)
        addresses.u[l] = addresses.u[l] * scale + offset;
    return addresses;
}

SASS_INLINE void sass_require_alignment(const sass_warp *warp, uint32_t lane, uint64_t address, int bytes)
{
    if (address & (uint64_t)(bytes - 1))
        sass_fault(warp, lane, cudaErrorMisalignedAddress, "address %#llx is not %d-byte aligned",
                   (unsigned long long)address, bytes);
}

/* Offsets into block->shared, of an access by `lanes` that has been checked and counted. */
sass_row sass_shared_addresses(const sass_warp *warp, const sass_operand *operand, uint32_t lanes, int bytes,
                               bool write);

/* The words beyond `bytes` keep what they hold. */
SASS_INLINE void sass_load_lane(sass_transfer *loaded, uint32_t lane, const unsigned char *from, int bytes)
{
    if (bytes < 4)
        loaded->words[0].u[lane] = from[0] | (bytes == 2 ? (uint32_t)from[1] << 8 : 0);
    for (int word = 0; word < bytes / 4; word++)
        memcpy(&loaded->words[word].u[lane], from + 4 * word, 4);
}

/* To the instruction's first operand, with the sign extended for .S8 and .S16. */
void sass_write_loaded(sass_warp *warp, const sass_instruction *in, sass_transfer *loaded);

#endif
