# Seeded cases on a device. This folder comes after the back ends, and before training.
libmixtrain_a_SOURCES += \
	src/trial/compare.c src/trial/fusion_check.c src/trial/graphs.c src/trial/rig.c \
	src/trial/seed.c src/trial/trial.c src/trial/twins.c
