"""Where a group's processes go, and which requests are refused."""

import json

import pytest
from ruamel.yaml import YAML

from tuner.engine.group.placement import Place, variables
from tuner.engine.ray import capacity
from tuner.errors import BadInput
from tuner.spec.load import load
from tuner.support import network

EIGHT = {"CPU": 32, "GPU": 8}
FOUR = {"CPU": 16, "GPU": 4}


def test_a_process_sees_the_groups_cards_on_its_node_and_uses_loopback_only_on_one_machine():
    on_a, on_b = {"GLOO_SOCKET_IFNAME": "eth0"}, {"GLOO_SOCKET_IFNAME": "ib1"}
    places = [Place("3", "a", "10.0.0.1", on_a), Place("0", "b", "10.0.0.2", on_b), Place("1", "a", "10.0.0.1", on_a)]
    names = ("RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "CUDA_VISIBLE_DEVICES", "GLOO_SOCKET_IFNAME")
    assert [tuple(map(variables(places, rank).get, names)) for rank in range(3)] == [
        ("0", "0", "2", "3,1", "eth0"),
        ("1", "0", "1", "0", "ib1"),
        ("2", "1", "2", "3,1", "eth0"),
    ]
    assert variables(places[::2], 1)["GLOO_SOCKET_IFNAME"] == "lo"


def test_an_interface_is_found_by_its_address_unless_the_user_has_named_one(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "ib")
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    assert network.through("127.0.0.1") == {"GLOO_SOCKET_IFNAME": "lo"}


def refusal(monkeypatch, plan, nodes, autoscaled):
    listed = [{"Alive": True, "Resources": node, "Labels": {"ray.io/node-group": "gpu"}} for node in nodes]
    monkeypatch.setattr("ray.nodes", lambda: listed)
    monkeypatch.setattr(capacity, "autoscaled_nodes", lambda: autoscaled)
    monkeypatch.setattr(capacity, "_JOIN_SECONDS", 0)
    try:
        capacity.refuse_beyond_cluster(plan)
    except BadInput as error:
        return str(error).partition(": ")[2]
    return None


@pytest.mark.parametrize(
    ("cpus", "nodes", "autoscaled", "message"),
    [
        (8, [FOUR, FOUR], {}, None),
        (8, [FOUR], {"gpu": (FOUR, 2)}, None),
        (8, [], {"gpu": (FOUR, float("inf"))}, None),
        (8, [FOUR], {}, "resources.gpus: a trial asks for 8, but the cluster has only 4. Add --set resources.gpus=4."),
        (8, [FOUR], {"gpu": (FOUR, 1)}, "has only 4"),
        (64, [EIGHT, {"CPU": 100}], {}, "resources.cpus: a trial asks for 64, shared by 8 processes, but the cluster"),
    ],
)
def test_a_group_may_span_nodes_but_not_exceed_the_cluster(monkeypatch, cpus, nodes, autoscaled, message):
    found = refusal(monkeypatch, load("gan_mae_imagenet", [f"resources.cpus={cpus}"]), nodes, autoscaled)
    assert message in found if message else found is None


def test_a_script_needs_its_cards_on_one_node(monkeypatch, scripted):
    plan = scripted(resources={"gpus": 8}).plan()
    assert refusal(monkeypatch, plan, [FOUR, EIGHT], {}) is None
    assert "a script runs on one node, and the largest has only 4" in refusal(monkeypatch, plan, [FOUR, FOUR], {})


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ("{gpus: 4, processes: 2}", "resources.processes: each process takes one GPU, so with gpus: 4 it must be 4"),
        ("{gpus: 0.5, processes: 2}", "with gpus: 0.5 it must be 1"),
        ("{cpus: 0.01, processes: 2}", "resources.cpus: is too little for 2 processes"),
        ("{processes: 0}", "resources.processes: "),
    ],
)
def test_resources_that_contradict_each_other_are_refused(resources, message):
    with pytest.raises(BadInput, match=message):
        load("gan_mae_quickstart", [f"resources={resources}"])


def test_a_plug_in_that_has_not_opted_in_is_told_how(lab):
    with pytest.raises(BadInput, match=r"trains on one GPU.*add build_distributed to its config class"):
        lab.plan("resources.gpus=2")


def test_processes_follow_the_gpus_and_cores_the_processes_also_from_a_winners_spec(lab, command):
    checked = json.loads(command("run", "gan_mae_imagenet", "--check", "--set", "resources.gpus=4"))
    assert checked["resources"] == {"cpus": 4, "gpus": 4, "processes": 4}
    lab.drive("trials=1")
    assert YAML().load(lab.output / "best.yaml")["resources"] == {"cpus": 1, "gpus": 0}
