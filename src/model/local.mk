libmixtrain_a_SOURCES += \
	src/model/classes.c src/model/config.c src/model/prefix_rules.c src/model/registry.c src/model/schedule.c src/model/usage.c
