"""Checkpoints between mixtrain and Diffusion Planner, and its ONNX graphs. cli.py is `mixtrain-convert`."""


class Refusal(Exception):
    """Bad input. The message names the file and the way out."""
