"""From the nodes of the rules' trees to the branches that evaluate them, and to the postings that select them."""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.rules.program import ALL, ANY, BRANCH, FAILS, GUARDS, HAS, HOLDS, LACKS, POSTING

_COVER = np.dtype([("cost", "f8"), ("size", "i4"), ("keys", "i4", GUARDS)])
"""Keys of which a document must have one for a node to hold, listed if they are few. Their cost is infinite if there
are no such keys."""

_PLAN = np.dtype(
    [
        *[("cover", _COVER), ("guard", _COVER)],
        *[(name, "i4") for name in ("end", "branch", "if_true", "if_false", "cheapest", "next_cheapest")],
    ]
)
"""Of a node. `end` is the node after those below it, and `branch` its first. The cheapest are among its operands."""


class Tests(NamedTuple):
    """By term, how a branch tests it."""

    keys: Array  # int32
    terms: Array  # int32: itself, or its complement where having the key is enough
    costs: Array  # float64: of posting a rule under the key
    guards: Array  # int32, GUARDS a term: keys of which a document must also have one, or -1


def plan(nodes: Array, node_bounds: Array, tests: Tests) -> tuple[Array, Array, Array, Array]:
    """Return each rule's first branch, the branches, the postings, and the key that each posting is under."""
    leaves = int(np.count_nonzero(nodes["term"] >= 0))
    entries, branches = np.empty(len(node_bounds) - 1, np.int32), np.empty(leaves, BRANCH)
    postings, posted_keys = np.empty(leaves, POSTING), np.empty(leaves, np.int32)
    plans = np.empty(np.diff(node_bounds).max(initial=0), _PLAN)
    count = _plan_all(nodes, node_bounds, tests, plans, entries, branches, postings, posted_keys)
    return entries, branches, postings[:count], posted_keys[:count]


@lean_kernel
def _plan_all(
    all_nodes: Array,
    node_bounds: Array,
    tests: Tests,
    plans: Array,
    entries: Array,
    branches: Array,
    postings: Array,
    posted_keys: Array,
) -> int:
    branched = posted = 0
    for rule in range(len(entries)):
        nodes, entries[rule] = all_nodes[node_bounds[rule] : node_bounds[rule + 1]], branched
        for at in range(len(nodes)):
            planned, node = plans[at], nodes[at]
            planned.end, planned.branch, planned.cheapest, planned.next_cheapest = at + 1, branched, -1, -1
            planned.cover.cost, planned.cover.size = 0.0 if node.kind == ANY else np.inf, 0
            if node.kind == HAS:
                planned.cover.cost, planned.cover.size, planned.cover.keys[0] = (
                    tests.costs[node.term],
                    1,
                    tests.keys[node.term],
                )
            branched += node.kind in (HAS, LACKS)
        _cover_upwards(nodes, plans)
        _direct_downwards(nodes, plans)

        for at in range(len(nodes)):
            planned, term = plans[at], nodes[at].term
            if term < 0:
                continue
            branch, is_wanted = branches[planned.branch], nodes[at].kind == HAS
            branch.key, branch.term = tests.keys[term], tests.terms[term]
            branch.if_true, branch.if_false = (
                (planned.if_true, planned.if_false) if is_wanted else (planned.if_false, planned.if_true)
            )
            if planned.cover.cost < np.inf:
                posted_keys[posted], postings[posted].rule = branch.key, rule
                for place in range(GUARDS):
                    guard = planned.guard.keys[min(place, planned.guard.size - 1)] if planned.guard.size else branch.key
                    postings[posted].guards[place] = guard if tests.guards[term, 0] < 0 else tests.guards[term, place]
                posted += 1
    return posted


@inlined
def _cover_upwards(nodes: Array, plans: Array) -> None:
    """An OR needs the covers of all its operands, and an AND that of any one."""
    for at in range(len(nodes) - 1, 0, -1):
        planned, parent = plans[at], plans[nodes[at].parent]
        parent.end = max(parent.end, planned.end)
        if nodes[nodes[at].parent].kind == ANY:
            for place in range(min(planned.cover.size, GUARDS - parent.cover.size)):
                parent.cover.keys[parent.cover.size + place] = planned.cover.keys[place]
            parent.cover.cost += planned.cover.cost
            parent.cover.size += planned.cover.size
            continue
        other = at
        if planned.cover.cost < parent.cover.cost:
            other, parent.cheapest, parent.cover = parent.cheapest, at, planned.cover
        can_guard = other >= 0 and plans[other].cover.size <= GUARDS and plans[other].cover.cost < np.inf
        if can_guard and (parent.next_cheapest < 0 or plans[other].cover.cost < plans[parent.next_cheapest].cover.cost):
            parent.next_cheapest = other


@inlined
def _direct_downwards(nodes: Array, plans: Array) -> None:
    """Tell each node where its branches lead and what guards it. One outside the rule's cover loses its own."""
    plans[0].if_true, plans[0].if_false, plans[0].guard.size, plans[0].guard.cost = HOLDS, FAILS, 0, np.inf
    for at in range(len(nodes)):
        planned = plans[at]
        if at:
            parent, is_all = plans[nodes[at].parent], nodes[nodes[at].parent].kind == ALL
            has_sibling = planned.end < parent.end
            planned.if_true = plans[planned.end].branch if has_sibling and is_all else parent.if_true
            planned.if_false = plans[planned.end].branch if has_sibling and not is_all else parent.if_false
            planned.guard = parent.guard
            if parent.cover.cost == np.inf or (is_all and parent.cheapest != at):
                planned.cover.cost = np.inf
        if planned.next_cheapest >= 0 and plans[planned.next_cheapest].cover.cost < planned.guard.cost:
            planned.guard = plans[planned.next_cheapest].cover
