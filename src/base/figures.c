#include "base/figures.h"

#include <math.h>
#include <string.h>

/* A quiet NaN whose payload neither arithmetic nor a conversion from float gives. */
static const uint64_t no_value_bits = 0x7ff8000000000001U;

double mt_no_value(void)
{
    double value;
    memcpy(&value, &no_value_bits, sizeof value);
    return value;
}

bool mt_has_value(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits != no_value_bits;
}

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
