# The scripts in tools/, and what `make install` leaves.
TESTS += \
	tests/tools/test_abi.py \
	tests/tools/test_bench.py \
	tests/tools/test_bench_ranks.py \
	tests/tools/test_check.py \
	tests/tools/test_configure.py \
	tests/tools/test_gpu_report.py \
	tests/tools/test_installed.py \
	tests/tools/test_kernel_limits.py \
	tests/tools/test_layers.py \
	tests/tools/test_planted_bugs.py \
	tests/tools/test_quickstart.py
