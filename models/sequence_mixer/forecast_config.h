/* forecast_config.h - the settings of forecasting. Each field is a key, which its help in config.c explains.
 */
#ifndef MT_SEQUENCE_MIXER_FORECAST_CONFIG_H
#define MT_SEQUENCE_MIXER_FORECAST_CONFIG_H

#include "format/series.h"
#include "settings/key.h"

typedef struct mt_forecast_config {
    int64_t time_len, future_len, patch_len; /* 0 until `declare` has chosen them from the data */
    const char *target_columns, *window_norm, *flag_missing;
    mt_numbers split_sizes;
    bool mix_columns, linear_path;
    mt_series_options file;
} mt_forecast_config;

#endif
