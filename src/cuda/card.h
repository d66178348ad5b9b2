/* card.h - open the GPU and check its memory. Each error says what was found and what is needed. */
#ifndef MT_CUDA_CARD_H
#define MT_CUDA_CARD_H

#include "graph/backend.h"

#include <cuda_runtime_api.h>

typedef struct mt_card {
    char name[256];
    int index, visible; /* it is number `index` of the `visible` cards that the process sees */
    cudaUUID_t uuid;
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    int64_t memory_bytes;
    int64_t free_beside_plan;            /* bytes that the arena leaves free; set by mt_card_check_memory */
    int driver_version, runtime_version; /* 13000 for 13.0 */
} mt_card;

/* Makes the card that `options` name current and fills *card. Fails if the driver is absent or too old, or if
 * this build has no code that the card can run; and with MT_BAD_INPUT if the index is out of range. */
mt_status mt_card_open(mt_card *card, const mt_device_options *options, mt_error *err);
/* Makes the card current again. CUDA keeps that for each thread, and between two calls the host program may
 * have changed it, or have gone on in another thread. */
mt_status mt_card_use(const mt_card *card, mt_error *err);
/* Fails with MT_NO_MEMORY unless the card has room for the arena, the CUDA graphs and the kernels' code. */
mt_status mt_card_check_memory(mt_card *card, const mt_reservation *wanted, mt_error *err);
/* Sets *bytes to the device memory taken since mt_card_check_memory, apart from the arena. Memory that other
 * programs took on the card counts too. */
mt_status mt_card_overhead(const mt_card *card, int64_t *bytes, mt_error *err);

#endif
