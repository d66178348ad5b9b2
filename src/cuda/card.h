/* card.h - find the GPU, or say what was found and what is needed instead. */
#ifndef MT_CUDA_CARD_H
#define MT_CUDA_CARD_H

#include "graph/backend.h"

typedef struct mt_card {
    char name[256];
    int architecture; /* 90 for sm_90 */
    int multiprocessors;
    int64_t memory_bytes;
    int64_t free_beside_plan;            /* bytes, at mt_card_check_memory */
    int driver_version, runtime_version; /* 13000 for 13.0 */
} mt_card;

/* Makes the first visible card current. */
mt_status mt_card_open(mt_card *card, mt_error *err);
/* Refuses a plan that would not leave the card room for kernels and graphs. */
mt_status mt_card_check_memory(mt_card *card, const mt_reservation *wanted, mt_error *err);
/* What has been taken since then, beside the plan. Other programs on the card count too. */
mt_status mt_card_overhead(const mt_card *card, int64_t *bytes, mt_error *err);

#endif
