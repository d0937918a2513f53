"""Random node lists must expand as Slurm's own scontrol expands them."""

import random
import subprocess

import pytest

from harness import BASE_ENV

LISTS_PER_SEED = 100


@pytest.fixture
def scontrol(tmp_path):
    """The hosts in a list, or None if Slurm refuses it. This asks no daemon."""
    config = tmp_path / "slurm.conf"
    config.write_text("ClusterName=test\nSlurmctldHost=localhost\n")

    def expand(text):
        done = subprocess.run(["scontrol", "show", "hostnames", text], capture_output=True,
                              text=True, env={**BASE_ENV, "SLURM_CONF": str(config)})
        return None if "Invalid hostlist" in done.stdout + done.stderr else done.stdout.split()

    return expand


def random_range(rng):
    low = rng.choice([0, 1, 8, 97, 998, rng.randrange(100000)])
    first, last = (str(bound).zfill(rng.randrange(5)) for bound in (low, low + rng.randrange(4)))
    return rng.choice([first, f"{first}-{last}", f"{first}-{last}"])


def random_name(rng):
    name = rng.choice(["n", "gpu-", "a3-mega-", "io.x", "r0", "node_007"])
    for position in range(rng.choice([0, 1, 1, 1, 2, 2, 3])):
        ranges = ",".join(random_range(rng) for _ in range(rng.randint(1, 3)))
        name += (rng.choice(["", "n", "-c", ".0"]) if position else "") + f"[{ranges}]"
    return name


def peers(sidecar, text):
    return sidecar.post("/v1/task", {"SLURM_STEP_NODELIST": text})


@pytest.mark.parametrize("seed", range(4))
def test_random_lists(sidecar, scontrol, seed):
    rng = random.Random(seed)
    for _ in range(LISTS_PER_SEED):
        text = ",".join(random_name(rng) for _ in range(rng.randint(1, 4)))
        assert peers(sidecar, text).json["peers"] == scontrol(text), text


def test_a_suffix_follows_every_name(sidecar, scontrol):
    """Slurm 22.05 takes no suffix, so it is added to what scontrol makes of the rest."""
    rng = random.Random(0)
    for _ in range(20):
        name = random_name(rng)
        assert peers(sidecar, f"{name}-ib").json["peers"] == [f"{n}-ib" for n in scontrol(name)]


def test_what_slurm_refuses_is_refused(sidecar, scontrol):
    for text in ["a[2-1]", "a[]", "a[1,]", "a[1-2-3]", "a[x]", "a[0-65536]"]:
        assert scontrol(text) is None, text
        assert "SLURM_STEP_NODELIST" in peers(sidecar, text).refusal(422)


def test_the_limit_is_65536_hosts(sidecar):
    assert len(peers(sidecar, "a[1-256]b[1-256]").json["peers"]) == 65536
    for text in ["a[1-256]b[1-256],c", "a[1-60000]b[1-60000]c[1-60000]"]:
        assert "at most 65536 hosts" in peers(sidecar, text).refusal(422)
