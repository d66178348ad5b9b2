/* targets.h - the readers, each as a function of any bytes. A fault aborts, or trips a sanitizer. */
#ifndef MT_TESTS_FUZZ_TARGETS_H
#define MT_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each says whether the bytes were accepted. */
typedef bool mt_fuzz_target(const uint8_t *bytes, size_t size);

mt_fuzz_target mt_fuzz_zip, mt_fuzz_npy, mt_fuzz_safetensors, mt_fuzz_packed, mt_fuzz_idx, mt_fuzz_tracks,
    mt_fuzz_tokenizer, mt_fuzz_log, mt_fuzz_list, mt_fuzz_sequence, mt_fuzz_prefixes, mt_fuzz_series,
    mt_fuzz_image, mt_fuzz_image_pack;

#endif
