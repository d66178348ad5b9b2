libmixtrain_a_SOURCES += \
	models/scene/config.c models/scene/elements.c models/scene/encoder.c models/scene/motion.c \
	models/scene/normalizer.c models/scene/plot.c models/scene/reader.c models/scene/record.c \
	models/scene/scene.c models/scene/slots.c models/scene/statistics.c models/scene/synthetic.c
