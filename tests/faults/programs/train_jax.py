"""A small data-parallel job on jax.distributed, with one CPU device in each process."""

import os

import jax
import jax.numpy as jnp
from jax.experimental.multihost_utils import process_allgather

from plan import Plan


def main():
    plan = Plan()
    plan.begin(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    plan.reach("init")
    coordinator = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
    # Left to itself, JAX would listen on every address and look for a cloud around it.
    jax.distributed.initialize(
        coordinator, plan.world_size, plan.rank, coordinator_bind_address=coordinator,
        cluster_detection_method="deactivate", initialization_timeout=plan.timeout,
        heartbeat_timeout_seconds=plan.timeout, shutdown_timeout_seconds=plan.timeout)
    loss_and_gradient = jax.jit(jax.value_and_grad(lambda weights: (weights ** 2).mean()))
    weights = jnp.ones(8)
    for step in range(plan.steps):
        plan.reach(step)
        loss, gradient = loss_and_gradient(weights)
        weights -= 0.01 * process_allgather(gradient).mean(axis=0)
        if plan.rank == 0:
            print(f"iter {step}: loss {float(loss):.4f}", flush=True)
        plan.do_work(step)
    plan.reach("end")


if __name__ == "__main__":
    main()
