libmixtrain_a_SOURCES += \
	models/sequence_mixer/forecast_plot.c \
	models/sequence_mixer/config.c models/sequence_mixer/graph.c models/sequence_mixer/model.c \
	models/sequence_mixer/array_model.c models/sequence_mixer/array_set.c models/sequence_mixer/examples.c \
	models/sequence_mixer/scaling.c models/sequence_mixer/synthetic.c models/sequence_mixer/task.c \
	models/sequence_mixer/array_plot.c

libmixtrain_a_SOURCES += \
	models/sequence_mixer/forecast.c models/sequence_mixer/forecast_settings.c models/sequence_mixer/windows.c \
	models/sequence_mixer/series_columns.c models/sequence_mixer/series_memory.c \
	models/sequence_mixer/series_set.c models/sequence_mixer/series_splits.c
