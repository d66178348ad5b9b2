libmixtrain_a_SOURCES += \
	src/settings/diff.c src/settings/key.c src/settings/settings.c src/settings/spelling.c \
	src/settings/memory_set.c src/settings/unknown.c
