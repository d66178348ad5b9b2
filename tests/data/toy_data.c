#include "toy_data.h"

#include "data/kinds.h"

atomic_long toy_reads, toy_open_readers;

int64_t toy_scattered_items(int64_t index)
{
    mt_random random = mt_random_start(1, "items", (uint64_t)index);
    return (int64_t)(mt_random_next(&random) % 41);
}

void toy_start(toy_data *toy, int64_t samples)
{
    *toy = (toy_data){{samples, &mt_synthetic_set}, .items_of = toy_scattered_items, .bad_from = samples};
    mt_layout_start(&toy->layout);
    toy->items = mt_layout_axis(&toy->layout, "items", TOY_MOST_ITEMS);
    toy->item_counter = mt_layout_counter(&toy->layout);
    toy->index = mt_layout_labels(&toy->layout, MT_SAMPLES);
    toy->item_weight = mt_layout_weights(&toy->layout, (mt_shape){toy->items, 1, 1}, toy->item_counter);
    toy_reads = 0;
}

static mt_status open_reader(const void *model, mt_heap *heap, void **reader, mt_error *err)
{
    (void)heap;
    (void)err;
    *reader = (void *)model;
    toy_open_readers++;
    return MT_OK;
}

static void close_reader(void *reader)
{
    (void)reader;
    toy_open_readers--;
}

static mt_status read_sample(void *reader, mt_source source, mt_sample *sample, mt_error *err)
{
    const toy_data *toy = reader;
    toy_reads++;
    if (source.index >= toy->bad_from)
        return mt_fail(err, MT_BAD_INPUT, "sample %lld is bad", (long long)source.index);
    mt_counts counts = {{0}};
    counts.of[toy->items] = toy->items_of(source.index);
    mt_sample_start(sample, &counts);
    *mt_sample_integer(sample, toy->index, 0) = (int32_t)source.index;
    for (int64_t item = 0; item < counts.of[toy->items]; item++)
        *mt_sample_floats(sample, toy->item_weight, item) = 1;
    sample->counters[toy->item_counter] = (double)counts.of[toy->items];
    return MT_OK;
}

mt_stream_spec toy_stream(const toy_data *toy)
{
    static const mt_sample_reader reader = {read_sample, open_reader, close_reader};
    return (mt_stream_spec){&toy->set, &toy->layout, &reader, toy, .workers = 3};
}
