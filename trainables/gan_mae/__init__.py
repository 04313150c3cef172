"""GAN-MAE (Fei et al., CVPR 2023): a masked auto-encoder whose encoder is also its discriminator."""

from trainables.gan_mae.config import GanMaeConfig

__all__ = ["GanMaeConfig"]
