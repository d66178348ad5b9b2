/* handle.h - the objects behind opaque handles, so that a stale or foreign one is recognised. */
#ifndef GPUSIM_HANDLE_H
#define GPUSIM_HANDLE_H

#include "control.h"

/* A kind is identified by its address. */
typedef struct gpusim_handle_kind {
    size_t bytes;
    void (*release)(void *object); /* frees what the object owns; may be NULL */
} gpusim_handle_kind;

/* A zeroed object. */
__attribute__((returns_nonnull)) void *gpusim_handle_create(const gpusim_handle_kind *kind);
bool gpusim_handle_is_live(const gpusim_handle_kind *kind, const void *object);
/* False if the object is not a live one of this kind. */
bool gpusim_handle_destroy(const gpusim_handle_kind *kind, void *object);

int64_t gpusim_live_handles(void);
void gpusim_reset_handles(void);

#endif
