/* line.h - one curve of a chart, with where and how it is drawn. */
#ifndef MT_CHART_LINE_H
#define MT_CHART_LINE_H

#include "chart/curve.h"

typedef enum mt_line_form {
    MT_LINE_EXACT,      /* through its values, which get dots if they are few */
    MT_LINE_SMOOTHED,   /* through its moving average */
    MT_LINE_WITH_NOISE, /* the same, over a faint line through its values */
    MT_LINE_SCHEDULE    /* through its values, on a linear axis from 0 that shows them all */
} mt_line_form;

typedef struct mt_line {
    const char *panel; /* the title of its panel. Lines with the same title share one */
    const char *label; /* its name in the legend, which may hold any bytes */
    int style;         /* its colour and dashes, from 0. Lines of one style must have one label */
    mt_line_form form;
    const mt_curve *curve;
} mt_line;

#endif
