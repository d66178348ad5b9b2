/* figures.h - a list of named numbers, such as a step's metrics or a command's result. */
#ifndef MT_BASE_FIGURES_H
#define MT_BASE_FIGURES_H

#include "mixtrain.h"

enum { MT_MAX_FIGURES = 112 };

/* A zeroed list is empty. */
typedef struct mt_figure_list {
    mt_figure items[MT_MAX_FIGURES];
    size_t count;
} mt_figure_list;

/* Appends a figure; one beyond MT_MAX_FIGURES is dropped. `name` is not copied, so it must outlive the
 * list. */
void mt_figure_add(mt_figure_list *list, const char *name, double value);
/* The value of a figure that has none, such as a mean over nothing. It is a NaN, which mt_has_value tells
 * from the NaN of a computation that went wrong. */
double mt_no_value(void);
bool mt_has_value(double value);
/* Returns a view of the list in the public API's type. The view points into the list. */
mt_figures mt_figures_of(const mt_figure_list *list);

#endif
