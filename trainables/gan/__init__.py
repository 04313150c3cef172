"""Dist-GAN, SSGAN and RpGAN, with the rotation tasks of Tran et al. (NeurIPS 2019)."""

from trainables.gan.config import GanConfig

__all__ = ["GanConfig"]
