"""python -m benchmarks [JOB...] [--on SUBJECT...]: print a Markdown table for each job.

The last table lists what missed its target, worst first.
"""

import argparse
import itertools
import statistics
import sys

from benchmarks import (
    analysis,
    commands,
    continuous,
    everyday,
    exact,
    files,
    harness,
    labelling,
    learning,
    sampling,
    scaling,
    separation,
)

SUITES = (
    exact,
    labelling,
    separation,
    sampling,
    learning,
    continuous,
    analysis,
    files,
    everyday,
    commands,
    scaling,
)


def main():
    contests = [contest for suite in SUITES for contest in suite.contests()]
    jobs = list(dict.fromkeys(contest.job for contest in contests))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of: {', '.join(jobs)}")
    parser.add_argument("--on", nargs="+", metavar="SUBJECT", help="only these inputs")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"there is no job {unknown.pop()}")
    chosen = [
        contest
        for contest in contests
        if contest.job in (options.jobs or jobs)
        and (not options.on or contest.subject in options.on)
    ]
    outcomes = [
        outcome
        for job, group in itertools.groupby(chosen, lambda contest: contest.job)
        for outcome in report(job, list(group))
    ]
    print("\n| under target | ratio | target |\n|---|--:|--:|")
    for each in sorted((o for o in outcomes if o.peers), key=lambda o: o.ratio / o.contest.target):
        if each.ratio < (contest := each.contest).target:
            print(f"| {contest.job}: {contest.subject} | {each.ratio:.2f} | {contest.target:g} |")
    sys.exit("some answers differ" if any(outcome.disagrees for outcome in outcomes) else 0)


def report(job, contests):
    tools = list(dict.fromkeys(name.partition(",")[0] for c in contests for name in c.peers))
    print(f"\n| {' | '.join([job, 'sepset, ms', *tools, 'ratio' if tools else 'peak, MB'])} |")
    print("|---" + "|--:" * (len(tools) + 2) + "|")
    outcomes = []
    for contest in contests:
        outcome = harness.run(contest)
        outcomes.append(outcome)
        cells = [milliseconds(outcome.peers.get(tool)) for tool in tools]
        ratio = f"{outcome.ratio:.2f}" if outcome.peers else "-"
        ratio = ratio if tools else f"{outcome.peak_bytes / 1e6:,.0f}"
        row = [contest.subject, milliseconds(outcome.ours), *cells, ratio]
        print(f"| {' | '.join(row)} |", flush=True)
    means = []
    for tool in tools:
        ratios = [o.peers[tool] / o.ours for o in outcomes if tool in o.peers]
        means.append(f"{statistics.geometric_mean(ratios):.3g}x" if ratios else "-")
    if tools and len(contests) > 3:
        print(f"| geometric mean of ratios | | {' | '.join(means)} | |")
    for outcome in outcomes:
        for fault in outcome.faults:
            print(f"{outcome.contest.subject}: {fault}", file=sys.stderr)
    return outcomes


def milliseconds(seconds):
    if seconds is None:
        return "-"
    return f"{seconds * 1e3:.3g}" if seconds < 0.9995 else f"{seconds * 1e3:,.0f}"


if __name__ == "__main__":
    main()
