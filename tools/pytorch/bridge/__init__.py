"""Checkpoints between mixtrain and Diffusion Planner, and its ONNX graphs. convert.py is the command line."""


class Refusal(Exception):
    """Bad input. The message names the file and the way out."""
