import pytest

from trainables.gan_mae.architecture import Architecture
from trainables.gan_mae.flops import finetuning_flops, pretraining_flops


def forward(tokens, width, depth):
    return depth * 2 * (12 * tokens * width**2 + 2 * tokens**2 * width)


def test_at_vit_b_a_step_costs_at_most_4_2_mae_steps():
    mae, gan_mae = (pretraining_flops(Architecture("base", 224, 16), 49, on, True) for on in (False, True))
    # The blocks alone, with a backward pass at twice the forward; the embeddings add 1%.
    assert mae == pytest.approx(3 * (forward(50, 768, 12) + forward(197, 512, 8)), rel=0.02)
    assert gan_mae - mae == pytest.approx(5 * forward(197, 768, 12), rel=0.02)
    assert gan_mae / mae <= 4.2


def test_finetuning_costs_three_forward_passes():
    assert finetuning_flops(Architecture("tiny", 32, 4), 10) == pytest.approx(3 * forward(65, 64, 2), rel=0.06)
