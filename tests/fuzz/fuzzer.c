/* fuzzer.c - libFuzzer's entry. MT_FUZZ names the target; `tools/check fuzz` builds and runs each. */
#include "fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *name;
        mt_fuzz_target *run;
    } targets[] = {
        {"zip", mt_fuzz_zip},       {"npy", mt_fuzz_npy},           {"safetensors", mt_fuzz_safetensors},
        {"packed", mt_fuzz_packed}, {"image", mt_fuzz_image},       {"image_pack", mt_fuzz_image_pack},
        {"idx", mt_fuzz_idx},       {"tracks", mt_fuzz_tracks},     {"tokenizer", mt_fuzz_tokenizer},
        {"log", mt_fuzz_log},       {"prefixes", mt_fuzz_prefixes}, {"list", mt_fuzz_list},
        {"series", mt_fuzz_series}, {"sequence", mt_fuzz_sequence}};
    const char *wanted = getenv("MT_FUZZ");
    for (size_t i = 0; wanted && i < sizeof targets / sizeof *targets; i++) {
        if (strcmp(wanted, targets[i].name) == 0) {
            targets[i].run(bytes, size);
            return 0;
        }
    }
    abort();
}
