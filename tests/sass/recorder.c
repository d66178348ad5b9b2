#include "sass/recorder.h"

enum { BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32, LINE_BYTES = 128 };

void sass_record_block(sass_recorder *recorder, sass_trace *traces)
{
    recorder->traces = traces;
    recorder->event = NULL;
    if (traces)
        memset(recorder->sectors, 0, sizeof recorder->sectors);
}

void sass_record_issue(sass_recorder *recorder, const sass_warp *warp, const sass_instruction *in)
{
    recorder->counts.instructions++;
    recorder->counts.mma += in->unit == SASS_TENSOR_CORE;
    if (!recorder->traces)
        return;
    sass_trace *trace = &recorder->traces[warp->index];
    trace->events = gpusim_grow(trace->events, trace->count, sizeof(sass_event));
    recorder->event = &trace->events[trace->count++];
    *recorder->event = (sass_event){.instruction = warp->block->current, .executes = warp->executing != 0};
}

void sass_record_barrier(sass_recorder *recorder)
{
    if (recorder->event)
        recorder->event->waits_for_block = true;
}

/* Add a value to a short list unless it is there, and return the list's new length. */
static int add_distinct(uint64_t *list, int count, uint64_t value)
{
    for (int i = count - 1; i >= 0; i--)
        if (list[i] == value)
            return count;
    list[count] = value;
    return count + 1;
}

/* A wavefront serves one word from each bank, to as many lanes as want it. An aligned access covers whole
 * groups of banks, so it is enough to count the different addresses that start in each bank. */
static int wavefronts_of(uint32_t lanes, const sass_row *addresses)
{
    uint32_t banks = 0;
    SASS_LANES_OF(l, lanes)
        banks |= 1U << addresses->u[l] / BANK_BYTES % BANKS;
    if (__builtin_popcount(banks) == __builtin_popcount(lanes))
        return lanes != 0;
    uint64_t words[BANKS][SASS_LANES];
    int counts[BANKS] = {0};
    int most = 0;
    SASS_LANES_OF(l, lanes) {
        uint32_t word = addresses->u[l] / BANK_BYTES;
        int count = counts[word % BANKS] = add_distinct(words[word % BANKS], counts[word % BANKS], word);
        most = count > most ? count : most;
    }
    return most;
}

/* Wide accesses go in phases of 128 bytes: half a warp for 8 bytes a lane, and a quarter for 16. */
void sass_record_shared(sass_recorder *recorder, uint32_t lanes, const sass_row *addresses, int bytes)
{
    int phase_lanes = bytes > BANK_BYTES ? BANKS * BANK_BYTES / bytes : SASS_LANES;
    int wavefronts = 0;
    for (int first = 0; first < SASS_LANES; first += phase_lanes) {
        uint32_t phase = lanes & SASS_ALL_LANES >> (SASS_LANES - phase_lanes) << first;
        wavefronts += wavefronts_of(phase, addresses);
        recorder->counts.ideal_wavefronts += phase != 0;
    }
    recorder->counts.wavefronts += wavefronts;
    if (recorder->event)
        recorder->event->memory_cycles = (uint8_t)wavefronts;
}

void sass_record_global(sass_recorder *recorder, uint32_t lanes, const sass_wide_row *addresses, bool write)
{
    if (!recorder->event)
        return;
    uint64_t lines[SASS_LANES];
    int line_count = 0;
    SASS_LANES_OF(l, lanes) {
        line_count = add_distinct(lines, line_count, addresses->u[l] / LINE_BYTES);
        uint64_t sector = addresses->u[l] / SECTOR_BYTES;
        uint64_t *slot = &recorder->sectors[(sector * 0x9e3779b97f4a7c15U >> 32) % SASS_REMEMBERED_SECTORS];
        if (!write && *slot != sector) {
            *slot = sector;
            recorder->event->misses = true;
        }
    }
    recorder->event->memory_cycles = (uint8_t)line_count;
}
