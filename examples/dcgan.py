"""An ordinary DCGAN. Only the three lines marked `# added` are there for the search."""

import argparse
import math
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F
from torchvision.utils import save_image

from trainables.metrics import Distance  # added

parser = argparse.ArgumentParser(description="Train a DCGAN on the 8×8 digits, or on a folder of images.")
parser.add_argument("--data", type=Path, help="a folder of JPEG or PNG files (default: the digits)")
parser.add_argument("--size", type=int, default=32, choices=[8, 16, 32, 64], help="the side to resize --data to")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--lr", type=float, default=0.0002)
parser.add_argument("--beta1", type=float, default=0.5)
parser.add_argument("--width", type=int, default=32)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, default=Path("out"))
args = parser.parse_args()

NOISE = 32


def read_images() -> torch.Tensor:
    """The training images, with values in [-1, 1]."""
    if args.data is None:
        return torch.tensor(load_digits().images, dtype=torch.float32)[:, None] / 8 - 1
    from PIL import Image, ImageOps
    from torchvision.transforms.functional import to_tensor

    files = sorted(file for file in args.data.rglob("*") if file.suffix.lower() in (".jpg", ".jpeg", ".png"))
    squares = (ImageOps.fit(Image.open(file).convert("RGB"), (args.size, args.size)) for file in files)
    return torch.stack([to_tensor(square) for square in squares]) * 2 - 1


def networks(channels: int, size: int) -> tuple[nn.Module, nn.Module]:
    widths = [args.width * 2**level for level in range(int(math.log2(size)) - 2)]  # largest feature map first
    up = [nn.ConvTranspose2d(widths[0], channels, 4, 2, 1), nn.Tanh()]
    down = [nn.Conv2d(channels, widths[0], 4, 2, 1), nn.LeakyReLU(0.2)]
    for width in widths[:-1]:
        up = [nn.ConvTranspose2d(2 * width, width, 4, 2, 1), nn.BatchNorm2d(width), nn.ReLU(), *up]
        down += [nn.Conv2d(width, 2 * width, 4, 2, 1), nn.BatchNorm2d(2 * width), nn.LeakyReLU(0.2)]
    generator = nn.Sequential(nn.ConvTranspose2d(NOISE, widths[-1], 4), nn.BatchNorm2d(widths[-1]), nn.ReLU(), *up)
    return generator, nn.Sequential(*down, nn.Conv2d(widths[-1], 1, 4))


torch.manual_seed(args.seed)
device = "cuda" if torch.cuda.is_available() else "cpu"
images = read_images().to(device)
generator, discriminator = (network.to(device) for network in networks(*images.shape[1:3]))
g_optimiser = torch.optim.Adam(generator.parameters(), args.lr, (args.beta1, 0.999))
d_optimiser = torch.optim.Adam(discriminator.parameters(), args.lr, (args.beta1, 0.999))
fixed_noise = torch.randn(1000, NOISE, 1, 1, device=device)
distance = Distance(images, features="pixels", value_range=(-1, 1))  # added

args.out.mkdir(parents=True, exist_ok=True)
save_image(images[:64], args.out / "real.png", normalize=True, value_range=(-1, 1))
for epoch in range(1, args.epochs + 1):
    for indices in torch.randperm(len(images)).split(args.batch_size):
        fakes = generator(torch.randn(len(indices), NOISE, 1, 1, device=device))
        d_loss = F.softplus(-discriminator(images[indices])).mean() + F.softplus(discriminator(fakes.detach())).mean()
        d_optimiser.zero_grad()
        d_loss.backward()
        d_optimiser.step()
        g_loss = F.softplus(-discriminator(fakes)).mean()
        g_optimiser.zero_grad()
        g_loss.backward()
        g_optimiser.step()

    with torch.no_grad():
        samples = generator.eval()(fixed_noise)
    generator.train()
    save_image(samples[:64], args.out / f"samples_{epoch:03d}.png", normalize=True, value_range=(-1, 1))
    torch.save(generator.state_dict(), args.out / f"generator_{epoch:03d}.pt")
    print(f"epoch {epoch}  d_loss: {d_loss:.3f}  g_loss: {g_loss:.3f}", end="  ")
    print("distance:", distance(samples))  # added
