/* forecast_plot.h - draw a forecast over time, with the past that it came from and whatever came true. */
#ifndef MT_SEQUENCE_MIXER_FORECAST_PLOT_H
#define MT_SEQUENCE_MIXER_FORECAST_PLOT_H

#include "format/series.h"
#include "format/svg.h"

/* Where a prediction lies in its series. */
typedef struct mt_forecast_view {
    const mt_series *series;
    int64_t first_future_row, past_rows; /* either may reach beyond the series */
    const int64_t *targets;              /* the series' column for each of the prediction's */
} mt_forecast_view;

/* Draws a panel for each of the first 12 targets. The prediction is one element, in the series' units. */
void mt_plot_forecast(mt_forecast_view view, const mt_prediction *prediction, mt_svg *svg);

#endif
