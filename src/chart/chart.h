/* chart.h - draw curves over a run's steps as an SVG file: a title, a legend and a grid of panels.
 *
 * The file's size and the time taken depend on the number of lines, and not on the number of steps. Nothing
 * here allocates. */
#ifndef MT_CHART_CHART_H
#define MT_CHART_CHART_H

#include "chart/canvas.h"
#include "chart/line.h"
#include "format/overwrite.h"

typedef struct mt_chart {
    const char *title, *subtitle;
    /* Panels come in the order of their first lines. Lines with empty curves are left out. */
    const mt_line *lines;
    int count;
} mt_chart;

/* Writes the chart to a file that the caller has opened and will finish. */
mt_status mt_chart_write(const mt_chart *chart, const mt_new_file *file, mt_error *err);

/* The files that mt_chart_write writes. */
extern const mt_file_kind mt_chart_kind;

#endif
