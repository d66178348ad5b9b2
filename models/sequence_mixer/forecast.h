/* forecast.h - the functions with which sequence_mixer forecasts. model.h has the contract of each. */
#ifndef MT_SEQUENCE_MIXER_FORECAST_H
#define MT_SEQUENCE_MIXER_FORECAST_H

#include "sequence_mixer/mixer.h"

extern const mt_sequence_data mt_series_data;

/* forecast_settings.c. `adopt` chooses the task forecast for CSV files, and suggests that task's defaults. */
mt_status mt_forecast_adopt(mt_settings *settings, const mt_adoption *from, mt_error *err);

/* windows.c */
mt_window mt_window_of(const mt_sequence_mixer *m, mt_source source);
mt_status mt_window_reader_open(const void *model, mt_heap *heap, void **reader, mt_error *err);
int64_t mt_window_reader_bytes(const void *model);
mt_status mt_window_read(void *reader, mt_source source, mt_sample *sample, mt_error *err);
void mt_window_measure(const void *state, const mt_sample_outputs *sample, double *numbers);
void mt_window_finish(const void *state, const mt_sample_outputs *sample, mt_prediction_buffer *buffer);

/* One thread's reader. */
typedef struct mt_window_reader {
    const mt_sequence_mixer *model;
    float *past; /* [time_len]: one column's, normalised and without holes */
} mt_window_reader;

#endif
