"""dask-jobqueue's PBSCluster or SGECluster, as the argument says: worker jobs, a computation, a cancel, a refusal."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from dask_jobqueue import PBSCluster, SGECluster
from distributed import Client
from harness import ADDRESS, PATIENCE, accounted, expect, run

DIALECT = sys.argv[1]
CLUSTER, JOB_VARIABLE, EXTRA = {
    "pbs": (PBSCluster, "PBS_JOBID", {"account": "lab"}),
    "sge": (SGECluster, "JOB_ID", {"project": "lab", "resource_spec": "h_vmem=500M"}),
}[DIALECT]


def job_reader(variable: str) -> Callable[[], str]:
    return lambda: os.environ[variable].partition(".")[0]


def check(work: Path) -> str:
    worker_job = dict(
        cores=1,
        processes=1,
        memory="500MB",
        walltime="00:05:00",
        nanny=False,
        log_directory=str(work / "logs"),
        local_directory=str(work / "spill"),
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", ADDRESS],
        **EXTRA,
    )
    scheduler = {"host": ADDRESS, "dashboard": False, "dashboard_address": "127.0.0.1:0"}

    with CLUSTER(scheduler_options=scheduler, queue="ps", **worker_job) as cluster, Client(cluster) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=PATIENCE)
        submitted = {job.job_id for job in cluster.workers.values()}
        expect("jobs that the workers run in", set(client.run(job_reader(JOB_VARIABLE)).values()), submitted)
        expect("sum of cubes", client.submit(sum, client.map(lambda n: n**3, range(100))).result(), 4950**2)
        logs = {log.name for log in (work / "logs").glob("*.o*")}
        expect("logs", logs, {f"dask-worker.o{job}" for job in submitted})

        # A worker that dask retires exits by itself, so only a job still waiting shows that qdel works.
        async def start_and_cancel(queue: str) -> str:
            job = cluster.job_cls(cluster.scheduler_address, queue=queue, job_extra_directives=["-h"], **worker_job)
            try:
                await job.start()
            except RuntimeError as refusal:
                return str(refusal).partition("stderr:")[2]
            await job.close()
            return job.job_id

        accounted(cluster.sync(start_and_cancel, "ps"), "CANCELLED")
        expect("a missing queue is refused by name", "nosuch" in cluster.sync(start_and_cancel, "nosuch"), True)

    for job in submitted:
        accounted(job, ("CANCELLED", "COMPLETED"))
    return "100 tasks in 2 worker jobs, a cancel, a refusal"


run(f"dask {DIALECT}", check)
