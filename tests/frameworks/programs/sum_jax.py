"""Sums 2**rank over jax.distributed."""

import os

import jax
import jax.numpy as jnp
from jax.experimental.multihost_utils import process_allgather

from report import report

# JAX reads the coordinator's address itself, but not the count or the id. Without the last two
# arguments, it would listen on every address and look for a cloud around it.
jax.distributed.initialize(
    num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
    process_id=int(os.environ["JAX_PROCESS_ID"]),
    coordinator_bind_address=os.environ["JAX_COORDINATOR_ADDRESS"],
    cluster_detection_method="deactivate")
rank = jax.process_index()
report(rank, jax.process_count(), process_allgather(jnp.array(2 ** rank)).sum())
