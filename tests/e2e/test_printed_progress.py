"""The steps that a command prints become its job's progress."""

import pytest

from harness import until
from job import await_run, pause_until, roster_of, status_of


def megatron(step, loss="2.5E+00"):
    return f"echo ' iteration {step}/ 1000 | consumed samples: 8 | lm loss: {loss} |'"


def await_step(chief, step):
    def progress_if_reached():
        answer = chief.get("/v1/runs/bert")
        progress = answer.status == 200 and answer.json["progress"]
        return progress and progress["step"] == step and progress

    return until(progress_if_reached)


def start(job, *scripts):
    members = job.idle_sidecars()
    return members, [job.run_beside(*pair) for pair in zip(members, scripts)]


def final_progress(chief, runs):
    assert [status_of(run) for run in runs] == [0] * len(runs)
    progress = await_run(chief, "FINISHED")["progress"]
    return progress and (progress["step"], progress["total_steps"], progress["metrics"])


def test_the_last_rank_may_print_and_its_last_line_counts(new_job):
    job = new_job(2)
    script = f"{megatron(100)}; {pause_until('go')}; {megatron(101)}; {megatron(102, 'NAN')}"
    (chief, _), runs = start(job, "true", script)
    progress = await_step(chief, 100)
    assert (progress["percent"], progress["metrics"]) == (10, {"loss": 2.5})
    assert roster_of(chief)["members"][1]["step"] == 100
    job.touch("go")
    assert final_progress(chief, runs) == (102, 1000, {"loss": "nan"})


def test_an_open_bar_is_read_and_counts_on_when_it_starts_again(new_job):
    job = new_job(1)
    bar = r"printf '\r 10%%|#| {}/10 [00:01<00:01, 5.4it/s, loss=0.5]' >&2"
    (chief,), runs = start(job, f"{bar.format(10)}; {pause_until('go')}; {bar.format(1)}")
    assert await_step(chief, 10)["total_steps"] == 10
    job.touch("go")
    assert final_progress(chief, runs) == (11, None, {"loss": 0.5})


@pytest.mark.parametrize("size, path", [(1, "/v1/task/progress"), (1, "/v1/runs/bert/progress"),
                                        (2, "/v1/task/progress")])
def test_posted_progress_wins_until_the_next_attempt(new_job, size, path):
    job = new_job(size)
    script = f"{megatron(5)}; {pause_until('go')}; {megatron(6)}"
    members, runs = start(job, script, pause_until("go"))
    chief = members[0]
    await_step(chief, 5)
    members[-1].post(path, {"step": 70, "metrics": {"loss": 1}})
    await_step(chief, 70)
    job.touch("go")
    assert final_progress(chief, runs) == (70, None, {"loss": 1})

    for member in members:
        job.run_beside(member, f"{megatron(8)}; {pause_until('end')}")
    assert await_step(chief, 8)["total_steps"] == 1000
