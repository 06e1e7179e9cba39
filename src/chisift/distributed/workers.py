"""What changes when counting happens on a worker."""

import sys
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from chisift.counting.plan import Plan
from chisift.text.counting import TextPlan


def for_this_worker(plan: Plan | TextPlan) -> Plan | TextPlan:
    """Return the plan for one thread. Its default budget is half of the worker's memory limit."""
    plan = replace(plan, n_threads=1)
    if isinstance(plan, TextPlan) and plan.memory_limit is None and "distributed" in sys.modules:
        with suppress(ValueError):  # not on a worker
            limit = sys.modules["distributed"].get_worker().memory_manager.memory_limit
            return replace(plan, memory_limit=limit // 2 if limit else None)
    return plan


def well_behaved(value: Any) -> Any:
    """Return a table, or a part of one, whose arrays are aligned and writable, as kernels expect.

    Arrays that came over the network are views of the message, at any address.
    """
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["C", "A", "W"])
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{f.name: well_behaved(getattr(value, f.name)) for f in fields(value)}
        )
    return value
