"""Prints the mean seconds of a training step, in a world of one rank that has the GPU to itself."""

import sys
import time

import torch
import torch.distributed as dist

SECONDS = 4


def mean_step(device, width, tokens):
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 8).to(device, torch.bfloat16)
    model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(8, tokens, width, device=device, dtype=torch.bfloat16)

    def train(seconds):
        began, steps = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            dist.all_reduce(loss.detach())
            loss.item()
            steps += 1
        return (time.perf_counter() - began) / steps

    train(SECONDS / 4)
    train(SECONDS / 4)
    return train(SECONDS)


def main(backend):
    device = torch.device("cuda:0" if backend == "nccl" else "cpu")
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    # The GPU sets the pace of the first model, and Python that of the second.
    large = (2048, 1024) if backend == "nccl" else (64, 16)
    print(mean_step(device, *large), mean_step(device, 64, 8))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
