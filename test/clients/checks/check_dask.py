"""dask-jobqueue: worker jobs, a map, a failure, a refusal, scaling down, and SLURMRunner on two nodes."""

import json
import os
import subprocess
import sys
import time

from dask_jobqueue import SLURMCluster
from dask_jobqueue.slurm import SLURMJob
from distributed import Client
from harness import ADDRESS, PATIENCE, accounted, expect, run, until

# Every rank runs this. Rank 0 becomes the scheduler, rank 1 the client, the rest workers.
RUNNER = """
import json, os, sys, time
from dask_jobqueue.slurm import SLURMRunner
from distributed import Client

# The runner's client would read this file as soon as it exists, though it may still be empty.
found = f"scheduler-{os.environ['SLURM_JOB_ID']}.json"
while os.environ["SLURM_PROCID"] != "0" and not (os.path.exists(found) and os.path.getsize(found)):
    time.sleep(0.1)

quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
place = {"host": sys.argv[1]}
with SLURMRunner(scheduler_options=quiet | place, worker_options=quiet | place) as runner, Client(runner) as client:
    client.wait_for_workers(runner.n_workers)
    total = sum(client.gather(client.map(lambda n: n**3, range(100))))
    nodes = [os.environ["SLURMD_NODENAME"], *client.run(os.getenv, "SLURMD_NODENAME").values()]
    with open("runner.json", "w") as result:
        json.dump({"total": total, "nodes": nodes, "job": os.environ["SLURM_JOB_ID"]}, result)
"""


def collatz_steps(n):
    steps = 0
    while n != 1:
        n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
    time.sleep(0.02)
    return steps, os.environ["SLURM_JOB_ID"]


def refuse():
    raise ValueError("bad sample")


def check(work):
    worker_job = dict(
        cores=1,
        processes=1,
        memory="500MB",
        walltime="00:05:00",
        nanny=False,
        log_directory=str(work / "logs"),
        local_directory=str(work / "spill"),
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", ADDRESS],
    )
    scheduler = {"host": ADDRESS, "dashboard": False, "dashboard_address": "127.0.0.1:0"}

    with SLURMCluster(scheduler_options=scheduler, **worker_job) as cluster, Client(cluster) as client:
        cluster.scale(jobs=3)
        client.wait_for_workers(3, timeout=PATIENCE)
        submitted = {job.job_id for job in cluster.workers.values()}
        node_of = dict(client.run(lambda: (os.environ["SLURM_JOB_ID"], os.environ["SLURMD_NODENAME"])).values())
        expect("jobs that the workers run in", set(node_of), submitted)

        steps, jobs = zip(*client.gather(client.map(collatz_steps, range(1, 101))))
        expect("longest Collatz run up to 100", (max(steps), steps.index(max(steps)) + 1), (118, 97))
        expect("jobs that did the work", set(jobs), submitted)
        expect("the task's own error", repr(client.submit(refuse).exception()), "ValueError('bad sample')")

        # A worker that dask retires exits by itself, so only a job still waiting shows that scancel works.
        async def cancel_a_waiting_job():
            job = SLURMJob(cluster.scheduler_address, name="late", job_extra_directives=["--hold"], **worker_job)
            await job.start()
            await job.close()
            return job.job_id

        accounted(cluster.sync(cancel_a_waiting_job), "CANCELLED")

        async def ask_for_a_missing_partition():
            try:
                await SLURMJob(cluster.scheduler_address, name="lost", queue="nosuch", **worker_job).start()
            except RuntimeError as refusal:
                return "partition" in str(refusal).partition("stderr:")[2].lower()

        expect("a missing partition is refused, with the reason", cluster.sync(ask_for_a_missing_partition), True)

    def queued():
        return set(subprocess.check_output(["squeue", "-h", "-o", "%i"], text=True).split())

    until("closing the cluster ends its jobs", lambda: not submitted & queued())
    for job, node in node_of.items():
        accounted(job, ("CANCELLED", "COMPLETED"), [node])

    (work / "runner.py").write_text(RUNNER)
    with open("runner.log", "w") as log:
        subprocess.run(
            ["srun", "-N2", "--ntasks-per-node=2", "--mem=1000", "-t5", sys.executable, "runner.py", ADDRESS],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            check=True,
        )
    result = json.loads((work / "runner.json").read_text())
    expect("sum of cubes", result["total"], 4950**2)
    expect("distinct nodes", len(set(result["nodes"])), 2)
    accounted(result["job"], "COMPLETED", result["nodes"])
    return "100 tasks in 3 worker jobs, a failure, a cancel, a refusal, SLURMRunner on 2 nodes"


run("dask", check)
