"""The errors of runs whose lengths were chosen by those very errors.

A run's own error is noisy. One that is small by chance stops the run from growing, and so would stay in the result.
So an error counts as fallen only when two rounds agree, and one under the median of its kind is raised towards that.
None is ever lowered. All are compared as variance times time, which does not depend on the length of a converged run.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from hrex.campaign._plan import Look
from hrex.campaign._table import LEAST_ERROR, EdgeResult, Outcome, summarize

_PULL_OF_THE_KIND = 1 / 3  # of the way to its median, in logarithms

EdgeOutcomes = tuple[str, str, list[str], list[Outcome]]
"""The arguments of `summarize`."""


def _log_rate_of_run(looks: Sequence[Look]) -> float:
    return max(math.log(max(look.error or 0, LEAST_ERROR) ** 2 * look.counted_time) for look in looks[-2:])


def _moderated_errors(outcomes: Iterable[Outcome]) -> dict[Path, float]:
    """By their folders, for those of a campaign's runs that were run in rounds and have an error."""
    kinds: dict[str, list[tuple[Outcome, float]]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.looks and outcome.looks[-1].error is not None:
            kinds[outcome.leg].append((outcome, _log_rate_of_run(outcome.looks)))
    errors = {}
    for alike in kinds.values():
        median = statistics.median(log for _, log in alike)
        for outcome, log in alike:
            raised = log + _PULL_OF_THE_KIND * max(0, median - log)
            errors[outcome.folder] = math.sqrt(math.exp(raised) / outcome.looks[-1].counted_time)
    return errors


def summarize_all(edges: Sequence[EdgeOutcomes]) -> list[EdgeResult]:
    errors = _moderated_errors(outcome for *_, outcomes in edges for outcome in outcomes)

    def moderate(outcome: Outcome) -> Outcome:
        if outcome.result is None or outcome.folder not in errors:
            return outcome
        return outcome._replace(result=outcome.result | {"delta_g_error": errors[outcome.folder]})

    return [summarize(a, b, legs, list(map(moderate, outcomes))) for a, b, legs, outcomes in edges]
