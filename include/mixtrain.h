/* mixtrain.h - open a training run from settings, then step, evaluate and save it.
 *
 * A function that can fail returns a status and describes the failure in *err. The library
 * never prints and never exits. Use each handle from one thread at a time. */
#ifndef MIXTRAIN_H
#define MIXTRAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mt_status {
    MT_OK = 0,
    MT_BAD_INPUT,    /* the settings or a file: the user can mend it */
    MT_NO_MEMORY,    /* on the host or the device */
    MT_IO_ERROR,     /* a write failed */
    MT_DEVICE_ERROR, /* no usable GPU, or a CUDA call failed */
    MT_DIVERGED,     /* the gradients stopped being finite */
    MT_INTERNAL      /* a fault in mixtrain or in a model's graph */
} mt_status;

typedef struct mt_error {
    mt_status status;
    char message[2048];
} mt_error;

#ifdef __cplusplus
}
#endif
#endif
