libmixtrain_a_SOURCES += \
	src/predict/finish.c src/predict/outputs.c src/predict/predictor.c src/predict/staging.c
