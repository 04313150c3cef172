import pytest
import timm
import torch

from trainables.gan_mae.architecture import Architecture
from trainables.gan_mae.networks import GanMae, draw_visible, mask_of, to_images, to_patches

SMALL_IMAGES = Architecture("tiny", 8, 2)


@pytest.mark.parametrize(("model", "millions", "heads"), [("small", 22, 6), ("base", 86, 12), ("large", 303, 16)])
def test_encoders_have_the_shapes_of_timms(model, millions, heads):
    with torch.device("meta"):
        network = GanMae(Architecture(model, 224, 16))
        stock = timm.create_model(f"vit_{model}_patch16_224", num_classes=0, weight_init="skip")
    shapes = [{key: value.shape for key, value in vit.state_dict().items()} for vit in (network.encoder, stock)]
    assert shapes[0] == shapes[1]
    assert round(sum(each.numel() for each in network.encoder.parameters()) / 1e6) == millions
    assert network.encoder.blocks[0].attn.num_heads == heads
    decoder = network.decoder
    assert (decoder.predict.in_features, len(decoder.blocks), decoder.blocks[0].attn.num_heads) == (512, 8, 16)


def test_a_patch_is_a_square_of_the_image_and_goes_back_in_place():
    images = torch.randn(2, 3, 8, 8)
    patches = to_patches(images, 2)
    assert torch.equal(patches[1, 6], images[1, :, 2:4, 4:6].flatten())
    assert torch.equal(to_images(patches, SMALL_IMAGES), images)


def test_the_generator_sees_every_visible_pixel_and_no_masked_one():
    network, visible = GanMae(SMALL_IMAGES), draw_visible(3, 16, 4)
    masked = to_images(mask_of(visible, 16)[..., None].expand(-1, -1, 12), SMALL_IMAGES)
    images = torch.randn(3, 3, 8, 8, requires_grad=True)
    prediction = network.generate(to_patches(images, 2), visible)
    assert masked.float().mean() == 0.75
    assert torch.equal(network.generate(to_patches(images.masked_fill(masked, torch.nan), 2), visible), prediction)
    assert torch.equal(torch.autograd.grad(prediction.square().sum(), images)[0] == 0, masked)


def test_the_order_of_the_visible_patches_does_not_matter():
    network, patches, visible = GanMae(SMALL_IMAGES), torch.randn(3, 16, 12), draw_visible(3, 16, 4)
    torch.testing.assert_close(network.generate(patches, visible), network.generate(patches, visible.flip(1)))


def test_the_discriminator_is_timms_vit_with_one_output_a_patch():
    network, images = GanMae(SMALL_IMAGES), torch.randn(3, 3, 8, 8)
    expected = network.head(network.encoder.forward_features(images)[:, 1:])[..., 0]
    torch.testing.assert_close(network.discriminate(to_patches(images, 2)), expected)
