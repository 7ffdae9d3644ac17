"""Snakemake 7 with --slurm: scatter and gather, a rule on two nodes, a failing rule, and Ctrl-C."""

import getpass
import os
import re
import signal
import subprocess
import time

from harness import accounted, expect, run, still, until

COUNT = """
rule total:
    input: expand("counts/{sample}", sample=["a", "b", "c"]), ranks="ranks"
    output: "total"
    shell: "awk '{{ n += $1 }} END {{ print n }}' counts/* >{output}"

localrules: total

rule count:
    input: "{sample}.seq"
    output: "counts/{sample}"
    threads: 2
    shell: "echo $(tr -cd GC <{input} | wc -c) $SLURM_JOB_ID $SLURMD_NODENAME $SLURM_CPUS_ON_NODE >{output}"

rule ranks:
    output: "ranks"
    resources: mpi="srun", nodes=2, tasks=2
    shell: "{resources.mpi} -n {resources.tasks} sh -c 'echo $SLURM_PROCID $SLURM_JOB_ID $SLURMD_NODENAME' >{output}"
"""
FAIL = """
rule broken:
    output: "never"
    shell: "echo bad sample >&2; exit 3"
"""
TICK = """
rule ticking:
    output: "never"
    shell: "for i in $(seq 1500); do echo >>ticks; sleep 0.1; done"
"""


class Workflow:
    def __init__(self, directory, rules, files=None, polls_per_second=1):
        self.directory = directory
        directory.mkdir()
        for name, text in {"Snakefile": rules, **(files or {})}.items():
            (directory / name).write_text(text)
        with open(directory / "log", "w") as log:
            # Any rate above 1 is replaced by one poll in 33 s.
            self.process = subprocess.Popen(
                [
                    "snakemake",
                    "--slurm",
                    "--verbose",
                    "--jobs",
                    "4",
                    "--scheduler",
                    "greedy",
                    "--max-status-checks-per-second",
                    str(polls_per_second),
                    "--default-resources",
                    "mem_mb=500",
                    "runtime=5",
                ],
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "USER": getpass.getuser()},
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            )

    def read(self, name):
        return (self.directory / name).read_text()

    def jobs(self):
        return re.findall(r"with SLURM jobid (\d+) ", self.read("log"))


def check(work):
    samples = {"a.seq": "GATTACA" * 10, "b.seq": "GGCC" * 10, "c.seq": "ATAT" * 10}
    flows = [
        Workflow(work / "count", COUNT, samples),
        Workflow(work / "fail", FAIL),
        Workflow(work / "tick", TICK, polls_per_second=0.25),
    ]
    try:
        verify(*flows)
    finally:
        for flow in flows:
            flow.process.kill()
    return "3 samples scattered and gathered, a rule on 2 nodes, a failing rule, Ctrl-C cancels"


def verify(count, fail, tick):
    ticks = tick.directory / "ticks"
    until("the rule to interrupt starts", ticks.exists)

    # Snakemake takes a job off its list during a poll, and Ctrl-C then would miss it. So wait for a poll to end.
    polls = tick.read("log").count("The sacct output is")
    until("Snakemake polls", lambda: tick.read("log").count("The sacct output is") > polls)
    time.sleep(0.3)
    tick.process.send_signal(signal.SIGINT)
    tick.process.wait()
    (job,) = tick.jobs()
    accounted(job, "CANCELLED")
    until("the cancelled rule dies", lambda: still(ticks))

    expect("exit status of the failing workflow", fail.process.wait(), 1)
    (job,) = fail.jobs()
    expect("Snakemake names the state", "SLURM status is: 'FAILED'" in fail.read("log"), True)
    expect(
        "the rule's error is in its log",
        "bad sample" in fail.read(f".snakemake/slurm_logs/rule_broken/{job}.log"),
        True,
    )
    accounted(job, "FAILED")

    expect("exit status of the good workflow", count.process.wait(), 0)
    expect("G and C in all samples", count.read("total"), "60\n")
    seen = set()
    for sample in "abc":
        _, job, node, cpus = count.read(f"counts/{sample}").split()
        expect("CPUs of a rule with 2 threads", cpus, "2")
        accounted(job, "COMPLETED", [node])
        seen.add(job)
    ranks, jobs, nodes = zip(*sorted(line.split() for line in count.read("ranks").splitlines()))
    expect("ranks and distinct nodes", (ranks, len(set(nodes))), (("0", "1"), 2))
    accounted(jobs[0], "COMPLETED", nodes)
    expect("jobs that did the work", seen | set(jobs), set(count.jobs()))


run("snakemake", check)
