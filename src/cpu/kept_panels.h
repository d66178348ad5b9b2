/* kept_panels.h - Linear layers' weights, laid out for the GEMM once and kept until the weights change.
 *
 * Laying a weight out costs about as much as multiplying ten rows by it, which matters when a single sample
 * is predicted. The back end reports every write to the arena, so no layout outlives its source. */
#ifndef MT_CPU_KEPT_PANELS_H
#define MT_CPU_KEPT_PANELS_H

#include "graph/call.h"

typedef struct mt_kept_weight {
    mt_view source;
    struct mt_kept_weight *next;
    float *panels;
    bool is_current; /* the kernel sets this once it has filled the panels */
} mt_kept_weight;

/* One that is zeroed keeps nothing. */
typedef struct mt_kept_panels {
    char *room; /* the memory that no weight has taken yet */
    int64_t room_bytes;
    mt_kept_weight *first;
    uintptr_t begin, end; /* all sources lie between these addresses */
} mt_kept_panels;

/* The room that one weight takes. */
int64_t mt_kept_weight_bytes(int64_t outputs, int64_t inputs);
/* The entry for a call's weight. NULL if the call is no Linear layer's forward pass, or there is no room. */
mt_kept_weight *mt_kept_panels_of(mt_kept_panels *kept, const mt_call *call);
/* Reports a write to memory. */
void mt_kept_panels_outdate(mt_kept_panels *kept, const void *memory, int64_t bytes);

#endif
