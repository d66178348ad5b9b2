TESTS += tests/opcheck/test_start_up_check.py
