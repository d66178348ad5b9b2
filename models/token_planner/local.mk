libmixtrain_a_SOURCES += \
	models/token_planner/actions.c models/token_planner/graph.c models/token_planner/model.c \
	models/token_planner/vocabulary.c
