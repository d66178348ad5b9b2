TESTS += tests/checkpoint/test_run_files.py tests/checkpoint/test_held_folder.py
