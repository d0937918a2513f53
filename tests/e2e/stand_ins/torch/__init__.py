"""A stand-in for PyTorch on GPUs, which keeps NCCL's books as each version of PyTorch does."""

from torch import version

__version__ = version.__version__
