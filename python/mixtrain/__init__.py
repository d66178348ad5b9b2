"""Train and predict with mixtrain from Python."""
