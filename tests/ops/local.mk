# The ops, on every back end.
