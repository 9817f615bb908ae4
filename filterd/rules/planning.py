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
            own, node = plans[at], nodes[at]
            own.end, own.branch, own.cheapest, own.next_cheapest = at + 1, branched, -1, -1
            own.cover.cost, own.cover.size = 0.0 if node.kind == ANY else np.inf, 0
            if node.kind == HAS:
                own.cover.cost, own.cover.size, own.cover.keys[0] = tests.costs[node.term], 1, tests.keys[node.term]
            branched += node.kind in (HAS, LACKS)
        _cover_upwards(nodes, plans)
        _direct_downwards(nodes, plans)

        for at in range(len(nodes)):
            own, term = plans[at], nodes[at].term
            if term < 0:
                continue
            branch, is_wanted = branches[own.branch], nodes[at].kind == HAS
            branch.key, branch.term = tests.keys[term], tests.terms[term]
            branch.if_true, branch.if_false = (own.if_true, own.if_false) if is_wanted else (own.if_false, own.if_true)
            if own.cover.cost < np.inf:
                posted_keys[posted], postings[posted].rule = branch.key, rule
                for place in range(GUARDS):
                    guard = own.guard.keys[min(place, own.guard.size - 1)] if own.guard.size else branch.key
                    postings[posted].guards[place] = guard if tests.guards[term, 0] < 0 else tests.guards[term, place]
                posted += 1
    return posted


@inlined
def _cover_upwards(nodes: Array, plans: Array) -> None:
    """An OR needs the covers of all its operands, and an AND that of any one."""
    for at in range(len(nodes) - 1, 0, -1):
        own, parent = plans[at], plans[nodes[at].parent]
        parent.end = max(parent.end, own.end)
        if nodes[nodes[at].parent].kind == ANY:
            for place in range(min(own.cover.size, GUARDS - parent.cover.size)):
                parent.cover.keys[parent.cover.size + place] = own.cover.keys[place]
            parent.cover.cost += own.cover.cost
            parent.cover.size += own.cover.size
            continue
        other = at
        if own.cover.cost < parent.cover.cost:
            other, parent.cheapest, parent.cover = parent.cheapest, at, own.cover
        can_guard = other >= 0 and plans[other].cover.size <= GUARDS and plans[other].cover.cost < np.inf
        if can_guard and (parent.next_cheapest < 0 or plans[other].cover.cost < plans[parent.next_cheapest].cover.cost):
            parent.next_cheapest = other


@inlined
def _direct_downwards(nodes: Array, plans: Array) -> None:
    """Tell each node where its branches lead and what guards it. One outside the rule's cover loses its own."""
    plans[0].if_true, plans[0].if_false, plans[0].guard.size, plans[0].guard.cost = HOLDS, FAILS, 0, np.inf
    for at in range(len(nodes)):
        own = plans[at]
        if at:
            parent, is_all = plans[nodes[at].parent], nodes[nodes[at].parent].kind == ALL
            has_sibling = own.end < parent.end
            own.if_true = plans[own.end].branch if has_sibling and is_all else parent.if_true
            own.if_false = plans[own.end].branch if has_sibling and not is_all else parent.if_false
            own.guard = parent.guard
            if parent.cover.cost == np.inf or (is_all and parent.cheapest != at):
                own.cover.cost = np.inf
        if own.next_cheapest >= 0 and plans[own.next_cheapest].cover.cost < own.guard.cost:
            own.guard = plans[own.next_cheapest].cover
