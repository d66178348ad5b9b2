# The Python package, on the build's libmixtrain.so. These need NumPy.
TESTS += \
	tests/python/test_interface.py \
	tests/python/test_predicting.py \
	tests/python/test_training.py
