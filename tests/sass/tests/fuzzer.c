/* fuzzer.c - libFuzzer's entry to the decoder. An input is lines of a listing. */
#include "sass/instruction.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 2, 1);
    if (!text)
        return 0;
    memcpy(text, data, size);
    text[strlen(text)] = '\n';
    for (const char *line = text; strchr(line, '\n'); line = strchr(line, '\n') + 1) {
        sass_instruction in = {.line = line};
        sass_text problem;
        if (sass_decode(&in, &problem) != (in.form != NULL))
            abort();
    }
    free(text);
    return 0;
}
