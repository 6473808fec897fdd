"""The bundled MNIST, or another set in its format, for the PyTorch side of comparisons."""

import gzip
import struct
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent.parent
MNIST = ROOT / "data" / "mnist"


def read_idx(path: Path) -> torch.Tensor:
    data = bytearray(gzip.decompress(path.read_bytes()))
    rank = data[3]
    shape = struct.unpack_from(f">{rank}I", data, 4)
    return torch.frombuffer(data, dtype=torch.uint8, offset=4 + 4 * rank).reshape(shape)


def load(split: str, folder: Path = MNIST) -> tuple[torch.Tensor, torch.Tensor]:
    """Images as NCHW bytes, and labels, of "train" or "t10k"."""
    images = read_idx(folder / f"{split}-images-idx3-ubyte.gz")
    images = images.unsqueeze(1) if images.dim() == 3 else images.permute(0, 3, 1, 2)
    return images, read_idx(folder / f"{split}-labels-idx1-ubyte.gz").long()
