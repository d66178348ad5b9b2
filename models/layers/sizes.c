#include "layers/sizes.h"

#include <stdio.h>

bool mt_size_from_width(const mt_tensor_file *weights, const char *tensor, json_t *sizes, const char *key)
{
    const mt_array *array = mt_tensor_file_find(weights, tensor);
    return array && array->dims.rank > 0 &&
           json_object_set_new(sizes, key, json_integer(array->dims.size[0])) == 0;
}

void mt_size_from_depth(const mt_tensor_file *weights, const char *blocks, json_t *sizes, const char *key)
{
    int depth = -1;
    char name[96];
    do
        snprintf(name, sizeof name, "%s.%d.norm1.weight", blocks, ++depth);
    while (mt_tensor_file_find(weights, name));
    json_object_set_new(sizes, key, json_integer(depth));
}
