#include "base/figures.h"

#include <math.h>
#include <string.h>

void mt_figure_add(mt_figure_list *list, const char *name, double value)
{
    if (list->count < MT_MAX_FIGURES)
        list->items[list->count++] = (mt_figure){name, value};
}

mt_figures mt_figures_of(const mt_figure_list *list)
{
    return (mt_figures){list->items, list->count};
}

double mt_figure_value(mt_figures figures, const char *name)
{
    for (size_t i = 0; i < figures.count; i++)
        if (strcmp(figures.items[i].name, name) == 0)
            return figures.items[i].value;
    return NAN;
}
