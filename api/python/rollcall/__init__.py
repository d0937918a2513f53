"""Python clients of rollcall, a sidecar for distributed training jobs.

rollcall.snapshot reads a snapshot, with or without Ray installed.
rollcall.ray_train reports a Ray Train job's steps and metrics.
"""
