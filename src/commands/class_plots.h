/* class_plots.h - the pictures of a model that classifies. `reader` is one of the model's open readers. */
#ifndef MT_COMMANDS_CLASS_PLOTS_H
#define MT_COMMANDS_CLASS_PLOTS_H

#include "commands/confusion.h"
#include "runtime/setup.h"

/* For `eval`: the confusion matrix with each class's accuracy, and below it the worst mistakes. */
mt_status mt_plot_confusion(const mt_setup *setup, void *reader, const mt_confusion *confusion, mt_svg *svg,
                            mt_error *err);
/* For `predict`: a sample, and the probabilities of its likeliest classes. */
mt_status mt_plot_classes(const mt_setup *setup, void *reader, const mt_prediction *prediction, mt_svg *svg,
                          mt_error *err);

#endif
