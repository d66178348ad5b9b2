TESTS += tests/checkpoint/test_run_files.py
