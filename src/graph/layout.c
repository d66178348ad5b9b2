#include "graph/layout.h"

#include "base/memory.h"
#include "graph/state.h"

static int next_index(mt_layout *layout, int *count, int limit)
{
    if (*count < limit)
        return (*count)++;
    layout->overfull = true;
    return limit - 1;
}

void mt_layout_start(mt_layout *layout)
{
    *layout = (mt_layout){.counter_count = 1, .control_count = 1};
    mt_layout_axis(layout, "samples", 1);
}

int mt_layout_input(mt_layout *layout, mt_input input)
{
    int index = next_index(layout, &layout->input_count, MT_MAX_INPUTS);
    layout->inputs[index] = input;
    return index;
}

int mt_layout_axis(mt_layout *layout, const char *name, int64_t most)
{
    int axis = next_index(layout, &layout->axis_count, MT_MAX_AXES);
    int identity = mt_layout_input(layout, (mt_input){MT_ROLE_IDENTITY, MT_I32, {axis, 1, 2}, 0});
    layout->axes[axis] = (mt_ragged_axis){name, most, identity};
    return axis;
}

int mt_layout_counter(mt_layout *layout)
{
    return next_index(layout, &layout->counter_count, MT_MAX_COUNTERS);
}

int mt_layout_data(mt_layout *layout, mt_dtype type, mt_shape shape)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_DATA, type, shape, 0});
}

int mt_layout_weights(mt_layout *layout, mt_shape shape, int counter)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_WEIGHT, MT_F32, shape, counter});
}

int mt_layout_labels(mt_layout *layout, int axis)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_LABEL, MT_I32, {axis, 1, 1}, 0});
}

int mt_layout_indices(mt_layout *layout, int axis, int into_axis)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_INDEX, MT_I32, {axis, 1, 1}, into_axis});
}

int mt_layout_ranges(mt_layout *layout, int of_axis)
{
    return mt_layout_input(layout, (mt_input){MT_ROLE_RANGE, MT_I32, {MT_SAMPLES, 1, 2}, of_axis});
}

bool mt_layout_add_length(mt_layout *layout, int axis, int64_t length)
{
    int64_t *lengths = layout->lengths;
    layout->listed_axis = axis;
    if (layout->length_count == 0)
        lengths[layout->length_count++] = layout->axes[axis].most;
    int at = 0;
    while (at < layout->length_count && lengths[at] < length)
        at++;
    if (at == layout->length_count || lengths[at] == length)
        return true;
    if (layout->length_count == MT_MAX_BUCKETS)
        return false;
    memmove(lengths + at + 1, lengths + at, (size_t)(layout->length_count++ - at) * sizeof *lengths);
    lengths[at] = length;
    return true;
}

mt_counts mt_layout_largest_sample(const mt_layout *layout)
{
    mt_counts counts = {{0}};
    for (int s = 0; s < layout->axis_count; s++)
        counts.of[s] = layout->axes[s].most;
    return counts;
}

void mt_counts_add(mt_counts *sum, const mt_counts *more)
{
    for (int s = 0; s < MT_MAX_AXES; s++)
        sum->of[s] += more->of[s];
}

bool mt_counts_fit(const mt_counts *counts, const mt_counts *capacity)
{
    for (int s = 0; s < MT_MAX_AXES; s++)
        if (counts->of[s] > capacity->of[s])
            return false;
    return true;
}

int64_t mt_shape_elements(mt_shape shape, const mt_counts *capacity)
{
    int64_t elements = shape.axis == MT_NO_AXIS ? 1 : mt_max(capacity->of[shape.axis], shape.least_elements);
    return shape.most_elements > 0 ? mt_min(elements, shape.most_elements) : elements;
}

int64_t mt_shape_values(mt_shape shape, const mt_counts *capacity)
{
    return mt_shape_elements(shape, capacity) * shape.tokens * shape.cols;
}

int64_t mt_layout_place(const mt_layout *layout, const mt_counts *capacity, int64_t offsets[MT_MAX_INPUTS])
{
    int64_t end = mt_round_up(layout->control_count * (int64_t)sizeof(mt_control), MT_ALIGNMENT);
    for (int i = 0; i < layout->input_count; i++) {
        const mt_input *input = &layout->inputs[i];
        offsets[i] = end;
        end +=
            mt_round_up(mt_shape_values(input->shape, capacity) * mt_dtype_bytes(input->type), MT_ALIGNMENT);
    }
    return end;
}
