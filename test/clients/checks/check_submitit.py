"""submitit: an array, a failure, a cancel, four ranks on two nodes, and a checkpoint with requeue."""

import os
import subprocess
import time
from pathlib import Path

import submitit
from harness import DEADLINE, accounted, expect, output, run, still, until


def primes_below(limit):
    count = sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, limit))
    return count, submitit.JobEnvironment().job_id, os.environ["SLURMD_NODENAME"]


def refuse():
    raise ValueError("bad sample")


def tick(path):
    for _ in range(1500):
        with open(path, "a") as ticks:
            ticks.write(".")
        time.sleep(0.1)


def share_of_sum():
    me = submitit.JobEnvironment()
    print(f"rank {me.global_rank} here")
    part = sum(range(me.global_rank, 1000, me.num_tasks))
    return part, (me.global_rank, me.node, me.local_rank), me.hostnames[me.node], os.environ["SLURMD_NODENAME"]


class Training(submitit.helpers.Checkpointable):
    """Waits to be interrupted. What it set before that survives only through a checkpoint."""

    epoch = 0

    def __call__(self, marker):
        if self.epoch == 0:
            self.epoch = 1
            Path(marker).touch()
            time.sleep(DEADLINE)
        return self.epoch, os.environ.get("SLURM_RESTART_COUNT")


def check(work):
    def executor(**wanted):
        made = submitit.AutoExecutor(folder=work / "logs", cluster="slurm")
        made.update_parameters(timeout_min=30, mem_gb=0.25, cpus_per_task=1, **wanted)
        return made

    limits = [10, 100, 1000, 10000, 100000]
    array = executor(slurm_array_parallelism=2).map_array(primes_below, limits)
    failing = executor().submit(refuse)
    ranks = executor(nodes=2, tasks_per_node=2).submit(share_of_sum)
    ticking = executor().submit(tick, work / "ticks")
    training = executor().submit(Training(), work / "training")

    until("the job to cancel starts", (work / "ticks").exists)
    until("submitit sees it running", lambda: ticking.get_info(mode="force").get("State") == "RUNNING")
    ticking.cancel()

    until("the training job starts", (work / "training").exists)
    output("scancel", training.job_id, "--signal", "USR2")  # How submitit itself asks for a checkpoint.

    def resumed():
        if output("squeue", "-h", "-t", "all", "-j", training.job_id, "-o", "%T") == "PENDING":
            # Slurm holds a requeued job back for two minutes. A site that does not may have started it by now.
            subprocess.run(["scontrol", "update", f"JobId={training.job_id}", "StartTime=now"])
        return training.paths.result_pickle.exists()

    until("the training job requeues itself and finishes", resumed)

    for job, wanted in zip(array, [4, 25, 168, 1229, 9592]):
        count, seen_id, node = job.result()
        expect("primes", count, wanted)
        expect("id seen by the task", seen_id, job.job_id)
        accounted(job.job_id, "COMPLETED", [node])

    expect("the task's own error comes back", "bad sample" in str(failing.exception()), True)
    accounted(failing.job_id, "FAILED")
    expect("state of the failure in submitit", failing.get_info(mode="force")["State"], "FAILED")

    parts, places, listed, nodes = zip(*ranks.results())
    expect("sum over ranks", sum(parts), 499500)
    expect("rank, node, local rank", places, ((0, 0, 0), (1, 0, 1), (2, 1, 0), (3, 1, 1)))
    expect("node list in rank order", listed, nodes)
    expect("distinct nodes", len(set(nodes)), 2)
    accounted(ranks.job_id, "COMPLETED", nodes)
    for rank in range(4):
        expect(f"log of rank {rank}", f"rank {rank} here" in ranks.task(rank).stdout(), True)

    accounted(ticking.job_id, "CANCELLED")
    expect("cancelled job is done in submitit", ticking.done(force_check=True), True)
    until("the cancelled task, which ignores SIGTERM, dies", lambda: still(work / "ticks"))

    expect("epoch and restart count after requeue", training.result(), (1, "1"))
    accounted(training.job_id, "COMPLETED")
    expect("log kept across the requeue", "Caught signal SIGUSR2" in training.stderr(), True)
    return "array of 5, a failure, a cancel, 4 ranks on 2 nodes, a checkpoint and requeue"


run("submitit", check)
