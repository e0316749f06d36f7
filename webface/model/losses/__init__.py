"""The losses. Each maps features (n, d), labels (n,) and the step to a loss and class scores (n, classes).

The step is a tensor, so that a schedule neither recompiles the network nor waits for the GPU.
"""
