from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raytai.execution.placement import Plan, Seat


def node(name, cpus, gpus=0, gigabytes=64, alive=True):
    resources = {"CPU": cpus, "GPU": gpus, "memory": gigabytes * 2**30}
    return {"NodeID": name, "Alive": alive, "Resources": resources}


NODES = [node("cpu", 4), node("gpu", 16, 2), node("lost", 8, 8, alive=False), node("head", 0)]


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (Plan(), {("gpu", 1, 8): 2, ("cpu", 0, 1): 4}),
        (Plan(device="cuda"), {("gpu", 1, 8): 2}),
        (Plan(gpus=0.5), {("gpu", 0.5, 4): 4}),
        (Plan(gpus=0.3), {("gpu", 0.3, 2): 6}),
        (Plan(actors=1), {("gpu", 1, 16): 1}),
        (Plan(actors=4, device="cpu"), {("gpu", 0, 8): 2, ("cpu", 0, 2): 2}),
        (Plan(device="cpu", threads=4), {("gpu", 0, 4): 4, ("cpu", 0, 4): 1}),
    ],
)
def test_seats(plan, expected):
    assert Counter((s.node, s.gpus, s.threads) for s in plan.vacancies(NODES)) == expected


def test_a_node_short_of_memory_gets_fewer_actors_with_more_threads():
    assert Plan().vacancies([node("a", 64, gigabytes=16)]) == [Seat("a", 0, 8)] * 8


@given(
    st.lists(st.tuples(st.integers(0, 16), st.integers(0, 4)), max_size=5),
    st.builds(Plan, st.none() | st.integers(1, 20), gpus=st.sampled_from([None, 0.1, 0.4, 1])),
)
def test_seats_fit_their_nodes_and_a_lost_one_is_filled_again(shapes, plan):
    nodes = [node(str(index), *shape) for index, shape in enumerate(shapes)]
    seats = plan.vacancies(nodes)
    for index, (_, gpus) in enumerate(shapes):
        assert sum(seat.gpus for seat in seats if seat.node == str(index)) <= gpus + 1e-9
    assert plan.vacancies(nodes, seats) == []
    assert len(plan.vacancies(nodes, seats[1:])) == min(len(seats), 1)


def test_the_autoscaler_is_asked_for_the_seats_in_use_and_those_missing():
    gpu, cpu = Seat("a", 1, 8), Seat("b", 0, 2)
    assert Plan(actors=3, gpus=0.5).bundles([], wanted=50) == [{"GPU": 0.5}] * 3
    assert Plan(device="cuda").bundles([], wanted=0) == [{"GPU": 1}]
    assert Plan().bundles([gpu, cpu], wanted=0) == [{"GPU": 1}, {"CPU": 2}]
    assert Plan().bundles([gpu], wanted=3) == [{"GPU": 1}] * 3
