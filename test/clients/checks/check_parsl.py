"""Parsl: apps in one two-node block, a failing app, and the provider's view of jobs that fail or are cancelled."""

import os
import sys

import parsl
from harness import ADDRESS, accounted, expect, output, run, still, until
from parsl.app.errors import BashExitFailure
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider


@parsl.python_app
def meet(n, directory):
    """Finishes only once apps are running on two nodes."""
    import os
    import time

    node = os.environ["SLURMD_NODENAME"]
    open(os.path.join(directory, node), "w").close()
    while len(os.listdir(directory)) < 2:
        time.sleep(0.1)
    return n * n, os.environ["SLURM_JOB_ID"], node


@parsl.python_app
def add(inputs):
    return sum(square for square, _, _ in inputs)


@parsl.bash_app
def refuse():
    return "exit 7"


def submit_alone(work, name, command):
    """A provider forgets how a job ended when it next polls another, so each job gets its own."""
    provider = SlurmProvider(walltime="00:05:00", exclusive=False, launcher=SrunLauncher())
    provider.script_dir = str(work)
    job = provider.submit(command, 1, name)

    def verdict():
        status = provider.status([job])[0]
        return status.terminal and status.state

    return provider, job, verdict


def check(work):
    os.environ["PATH"] += f":{os.path.dirname(sys.executable)}"  # Parsl starts its own programs by name.
    (work / "met").mkdir()
    provider = SlurmProvider(
        nodes_per_block=2, init_blocks=1, max_blocks=1, walltime="00:05:00", launcher=SrunLauncher()
    )
    # Left to itself, Parsl asks an outside service for this machine's address.
    executor = HighThroughputExecutor(address=ADDRESS, max_workers_per_node=1, provider=provider)

    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy="none", strategy_period=0.5)):
        squares = [meet(n, str(work / "met")) for n in range(20)]
        expect("sum of squares", add(inputs=squares).result(), 2470)
        failure = refuse().exception()
        expect("the failing app", (type(failure), failure.exitcode), (BashExitFailure, 7))
        (block,) = provider.resources
        _, jobs, nodes = zip(*(square.result() for square in squares))
        expect("job that ran the apps", set(jobs), {block})
        expect("distinct nodes", len(set(nodes)), 2)
        # Parsl takes a job that sacct does not list for finished, and Slurm's sacct lags. So it polls second.
        until("sacct lists the block", lambda: output("sacct", "-nXP", "-j", block, "-o", "State") == "RUNNING")
        expect("Parsl's view of the block", provider.status([block])[0].state, JobState.RUNNING)
    accounted(block, "CANCELLED", nodes)

    _, good, good_verdict = submit_alone(work, "good", "true")
    _, bad, bad_verdict = submit_alone(work, "bad", "exit 3")
    accounted(good, "COMPLETED")
    accounted(bad, "FAILED")
    expect("Parsl's verdicts", (good_verdict(), bad_verdict()), (JobState.COMPLETED, JobState.FAILED))

    provider, job, _ = submit_alone(work, "ticking", "for i in {1..1500}; do echo >>ticks; sleep 0.1; done")
    until("the job to cancel starts", (work / "ticks").exists)
    expect("cancel", provider.cancel([job]), [True])
    accounted(job, "CANCELLED")
    until("the cancelled task dies", lambda: still(work / "ticks"))
    return "20 apps in a block of 2 nodes, a failing app, a failing job, a cancel"


run("parsl", check)
