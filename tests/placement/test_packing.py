from collections import Counter, defaultdict

from hypothesis import example, given, settings
from hypothesis import strategies as st

from hardpoint.kube.objects import controller
from hardpoint.placement.filters import Fleet
from hardpoint.placement.layout import Snapshot
from hardpoint.placement.nodes import NodeGroup, told_apart
from hardpoint.placement.packing import pack
from hardpoint.placement.pods import pod_of
from hardpoint.placement.topology import Topology

# (present nodes, more nodes, cpu, memory, pods)
GROUPS = st.lists(
    st.tuples(
        st.integers(0, 2), st.integers(0, 1), st.integers(4, 10), st.integers(4, 10), st.integers(2, 5)
    ),
    min_size=1,
    max_size=2,
)
# (replicas, cpu, memory, the group that it selects, its host port, the pod that it avoids)
PODS = st.lists(
    st.tuples(
        st.integers(1, 2),
        st.integers(1, 6),
        st.integers(0, 6),
        st.sampled_from([None, None, 0, 1]),
        st.sampled_from([0, 0, 0, 80]),
        st.sampled_from([None] * 5 + [0, 1]),
    ),
    min_size=1,
    max_size=5,
)


def problem(groups, specs):
    nodes = [
        NodeGroup(
            str(n),
            {"group": str(n)},
            (),
            {"cpu": cpu * 1000, "memory": memory * 1000, "pods": pods * 1000},
            present,
            present + more,
        )
        for n, (present, more, cpu, memory, pods) in enumerate(groups)
    ]
    pods = []
    for n, (replicas, cpu, memory, group, port, avoids) in enumerate(specs):
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"n": str(avoids)}}}
        spec = {
            "containers": [
                {"resources": {"requests": {"cpu": cpu, "memory": memory}}, "ports": [{"hostPort": port}]}
            ],
            "nodeSelector": {} if group is None else {"group": str(group % len(groups))},
            "affinity": {
                "podAntiAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": [term] * (avoids is not None)
                }
            },
        }
        pods.append(
            pod_of(
                controller("Deployment", str(n), "default", spec, {"n": str(n)}, replicas=replicas),
            )
        )
    fleet = Fleet(told_apart(nodes, pods), pods)
    reach = {pod: fleet.reach(pod) for pod in pods if fleet.reach(pod)}
    return Snapshot(fleet, Topology(fleet, reach, (), surveyed=False), (), likely=False), reach


def is_legal(groups, specs, group, residents):
    """Written from the tuples alone, so that it shares nothing with the code under test."""
    _, _, cpu, memory, pods = groups[group]
    own = [specs[n] for n in residents]
    avoided = any(
        specs[n][5] == other
        for index, n in enumerate(residents)
        for other in residents[:index] + residents[index + 1 :]
    )
    return (
        sum(spec[1] for spec in own) <= cpu
        and sum(spec[2] for spec in own) <= memory
        and len(own) <= pods
        and all(spec[3] is None or spec[3] % len(groups) == group for spec in own)
        and sum(bool(spec[4]) for spec in own) <= 1
        and not avoided
    )


def brute_force(groups, specs, queue, nodes):
    if not queue:
        return True
    return any(
        brute_force(
            groups, specs, queue[1:], [*nodes[:index], (group, [*residents, queue[0]]), *nodes[index + 1 :]]
        )
        for index, (group, residents) in enumerate(nodes)
        if (group, residents) not in nodes[:index] and is_legal(groups, specs, group, [*residents, queue[0]])
    )


# Largest first fails here; only 4+3+3 twice works.
TIGHT = [(2, 0, 10, 10, 5)], [(2, 4, 0, None, 0, None), (2, 3, 0, None, 0, None), (2, 3, 0, None, 0, None)]


@settings(max_examples=500)
@given(GROUPS, PODS)
@example(*TIGHT)
def test_a_packing_is_valid_and_exists_exactly_when_brute_force_finds_one(groups, specs):
    snapshot, reach = problem(groups, specs)
    packing = pack(snapshot, reach)
    queue = [int(pod.name) for pod in reach for _ in range(pod.replicas)]

    def solvable(grow):
        return brute_force(
            groups,
            specs,
            queue,
            [(n, []) for n, group in enumerate(groups) for _ in range(group[0] + group[1] * grow)],
        )

    assert not packing.undecided
    assert packing.fits == solvable(grow=True)
    if packing.fits:
        nodes = defaultdict(list)
        for move in (move for move in packing.layout.moves if move.pod):
            nodes[move.node].append(int(move.pod.name))
        assert all(is_legal(groups, specs, int(node.group.pool), own) for node, own in nodes.items())
        assert Counter(n for own in nodes.values() for n in own) == Counter(queue)
        assert all(node.index < node.group.most for node in nodes)
        assert any(node.is_added for node in nodes) != solvable(grow=False)


def test_a_large_tight_case_is_left_undecided_not_refused():
    packing = pack(*problem([(400, 0, 10, 10, 5)], [(400, 4, 0, None, 0, None), (800, 3, 0, None, 0, None)]))
    assert packing.undecided and not packing.shortfalls
