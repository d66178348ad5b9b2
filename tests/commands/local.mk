TESTS += \
	tests/commands/test_bench.py \
	tests/commands/test_classes.py \
	tests/commands/test_compare.py \
	tests/commands/test_loader_figures.py \
	tests/commands/test_normalize.py \
	tests/commands/test_outputs.py \
	tests/commands/test_overwrite.py \
	tests/commands/test_predict.py \
	tests/commands/test_tokenize.py
