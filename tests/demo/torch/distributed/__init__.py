from .distributed_c10d import all_reduce, get_rank, init_process_group

__all__ = ["all_reduce", "get_rank", "init_process_group"]
