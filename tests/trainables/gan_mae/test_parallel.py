"""Several processes against one, on gloo."""

import random

import pytest
import torch
from torch import distributed
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from trainables.gan_mae import GanMaeConfig
from trainables.gan_mae.parallel import Group
from tuner.spec.load import load

PRETRAIN, FINETUNE = {"adaptive_weight": False}, {"stage": "finetune", "drop_path": 0.3}
CASES = {
    "pre-training": PRETRAIN,
    "fine-tuning": FINETUNE,
    "pre-training, with a micro-batch that both share": PRETRAIN | {"batch_size": 27, "micro_batch_size": 8},
    "fine-tuning, with a micro-batch that both share": FINETUNE | {"batch_size": 27, "micro_batch_size": 8},
    "the adaptive γ, on whole micro-batches": {"micro_batch_size": 8},
    "plain MAE": {"adversarial": False},
    "fewer images than processes": FINETUNE | {"batch_size": 1},
}


def configure(settings):
    return GanMaeConfig(steps=400, precision="fp32", **settings)


def _in_child(rank, size, folder, work):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    torch.save(work(rank, size, folder), folder / f"result-{rank}.pt")


def in_group(size, folder, work):
    """What `work` returns in each process. They are forked, after a build that has imported all they need."""
    configure({}).build("cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.multiprocessing.start_processes(_in_child, (size, folder, work), size, start_method="fork")
    return [torch.load(folder / f"result-{rank}.pt") for rank in range(size)]


def train_every_case(rank, size, folder):
    results = {}
    for name, settings in CASES.items():
        trainer = configure(settings).build_distributed("cpu", rank, size)
        trainer.train(10)
        if rank == 0:
            (folder / name).mkdir()
            trainer.save(folder / name)
        results[name] = trainer.train(10), trainer.network.state_dict(), trainer.outputs(trainer.splits.validation)
    return results


@pytest.fixture(scope="module")
def by_two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("group")
    return folder, in_group(2, folder, train_every_case)


@pytest.mark.xdist_group("by_two")
@pytest.mark.parametrize("name", CASES)
def test_two_processes_train_as_one_and_one_continues_from_their_checkpoint(by_two, name):
    folder, (first, second) = by_two
    losses, weights, outputs = first[name]
    torch.testing.assert_close(second[name], first[name], rtol=0, atol=0)
    alone, continued = configure(CASES[name]).build("cpu"), configure(CASES[name]).build("cpu")
    alone.train(10)
    continued.load(folder / name)
    halfway = continued.vit.blocks[0].mlp.fc1.weight.clone()
    for trainer in (alone, continued):
        assert trainer.train(10) == pytest.approx(losses, abs=1e-5)
        torch.testing.assert_close(trainer.network.state_dict(), weights, rtol=0, atol=1e-5)
        torch.testing.assert_close(trainer.outputs(trainer.splits.validation), outputs, rtol=0, atol=1e-4)
    assert (continued.vit.blocks[0].mlp.fc1.weight - halfway).abs().max() > 1e-4  # far more than the tolerance


def count_work(rank, size, folder):
    exchanged, shown = [], []

    def counting(_, bucket):
        exchanged.append(bucket.buffer().numel())
        return allreduce_hook(None, bucket)

    counts = []
    for settings, names in (
        (PRETRAIN | {"probe_samples": 101}, ["_generator", "_discriminator"]),
        (FINETUNE, ["_classifier"]),
    ):
        trainer = configure(settings | {"micro_batch_size": 4}).build_distributed("cpu", rank, size)
        replicas = [getattr(trainer, name) for name in names]
        for replica in replicas:
            replica.register_comm_hook(None, counting)
        exchanged.clear()
        trainer.train(1)
        trained = sum(each.numel() for replica in replicas for each in replica.parameters() if each.requires_grad)
        shown.clear()
        trainer.vit.register_forward_pre_hook(lambda _, inputs: shown.append(len(inputs[0])))
        trainer.evaluate()
        counts.append((sum(exchanged) / trained, sum(shown)))
    return counts


def test_each_gradient_is_exchanged_once_in_four_passes_and_each_image_is_evaluated_once(tmp_path):
    first, second = in_group(2, tmp_path, count_work)  # 101 images fit the probe, and 287 validate
    assert (first, second) == ([(1, 50 + 143), (1, 143)], [(1, 51 + 144), (1, 144)])


def resume(rank, size, folder):
    unbroken, resumed = (configure({}).build_distributed("cpu", rank, size) for _ in range(2))
    unbroken.train(3)
    (own := folder / str(rank)).mkdir()
    unbroken.save(own)
    resumed.load(own)
    return [(trainer.train(2), trainer.network.state_dict()) for trainer in (unbroken, resumed)]


def test_three_processes_resume_to_the_last_bit(tmp_path):
    """Unlike with two, the order of a sum matters."""
    unbroken, resumed = in_group(3, tmp_path, resume)[0]
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)


def test_the_pieces_of_any_batch_hold_each_image_once_at_the_same_weight():
    draw = random.Random(0).randint
    for size, batch, micro in ((draw(1, 9), draw(1, 70), draw(1, 40)) for _ in range(300)):
        by_rank = [Group(rank, size).pieces(batch, micro) for rank in range(size)]
        counting = [piece for pieces in by_rank for piece in pieces if piece.weight]
        assert [at for piece in counting for at in piece.positions] == list(range(batch))
        for positions, micro_batch, weight, _ in counting:
            assert weight / size / len(positions) == pytest.approx(1 / batch)
            assert {at // micro for at in [*positions, *micro_batch]} == {positions.start // micro}
        assert all([piece.is_last for piece in pieces] == [False] * (len(pieces) - 1) + [True] for pieces in by_rank)


@pytest.mark.parametrize(
    ("name", "passes"),
    [("imagenet", [256, 256]), ("imagenet_mae", [256, 256]), ("figure4", [256, 256]), ("imagenet_finetune", [128])],
)
def test_the_imagenet_spaces_divide_their_batch_as_the_paper_does_and_also_take_fewer_cards(name, passes):
    def sizes(plan, rank):
        config = plan.config({})
        pieces = Group(rank, plan.spec.workers).pieces(config.batch_size, config.micro_batch_size)
        return [len(piece.positions) for piece in pieces]

    eight, two = load(f"gan_mae_{name}"), load(f"gan_mae_{name}", ["resources.gpus=2"])
    assert [sizes(eight, rank) for rank in range(8)] == [passes] * 8
    assert sum(sizes(two, 1)) == 4 * sum(passes) and max(sizes(two, 1)) == 256
