"""Ringlet's image networks in PyTorch, with the same tensor names. Used by train_step.py and tests/pytorch."""

from collections import OrderedDict

import torch
import torchvision
from torch import nn

# The side that each network resizes images to unless told otherwise. None: as they come.
IMAGE_SIZES = {"softmax": None, "cnn": None, "alexnet": 224, "flowers": 224, "resnet9": None}
RESNETS = ("resnet18", "resnet34", "resnet50")
IMAGE_SIZES |= dict.fromkeys(RESNETS, 224)
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def softmax(channels: int, side: int, classes: int) -> nn.Module:
    fc = nn.Linear(channels * side * side, classes)
    nn.init.zeros_(fc.weight)
    nn.init.zeros_(fc.bias)
    return nn.Sequential(OrderedDict(flatten=nn.Flatten(), fc=fc))


def cnn(channels: int, side: int, classes: int) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(channels, 32, 5, padding=2),
            relu1=nn.ReLU(inplace=True),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(32, 64, 5, padding=2),
            relu2=nn.ReLU(inplace=True),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            fc1=nn.Linear(64 * (side // 4) ** 2, 1024),
            relu3=nn.ReLU(inplace=True),
            dropout=nn.Dropout(0.4),
            fc2=nn.Linear(1024, classes),
        )
    )


def alexnet(channels: int, _side: int, classes: int) -> nn.Module:
    network = torchvision.models.alexnet(num_classes=classes)
    network.features[0] = nn.Conv2d(channels, 64, 11, stride=4, padding=2)
    assert isinstance(network, nn.Module)
    return network


def flowers(channels: int, _side: int, classes: int) -> nn.Module:
    network = nn.Sequential()
    for name, filters in {"1a": 16, "1b": 30, "2a": 60, "3a": 90, "4a": 110, "5a": 130, "5b": 40}.items():
        network.add_module(f"conv{name}", nn.Conv2d(channels, filters, 3, padding=1))
        network.add_module(f"relu{name}", nn.ReLU(inplace=True))
        if name in {"1b", "2a", "3a", "4a"}:
            network.add_module(f"pool{name}", nn.MaxPool2d(2))
        channels = filters
    network.add_module("average", nn.AdaptiveAvgPool2d(1))
    network.add_module("flatten", nn.Flatten())
    network.add_module("classifier", nn.Linear(channels, classes))
    for name, parameter in network.named_parameters():
        (nn.init.xavier_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)
    return network


def add_conv_norm(network: nn.Module, number: int, channels: int, filters: int, pool: bool = False) -> None:
    network.add_module(f"conv{number}", nn.Conv2d(channels, filters, 3, padding=1, bias=False))
    if pool:
        network.add_module(f"pool{number}", nn.MaxPool2d(2))
    network.add_module(f"bn{number}", nn.BatchNorm2d(filters))
    network.add_module(f"relu{number}", nn.ReLU(inplace=True))


def resnet9(channels: int, _side: int, classes: int) -> nn.Module:
    network = nn.Sequential()
    for number, filters in enumerate((64, 128, 256, 512), start=1):
        add_conv_norm(network, number, channels, filters, pool=number > 1)
        if number % 2 == 0:
            network.add_module(f"block{number}", torchvision.models.resnet.BasicBlock(filters, filters))
        channels = filters
    network.add_module("average", nn.AdaptiveAvgPool2d(1))
    network.add_module("flatten", nn.Flatten())
    network.add_module("fc", nn.Linear(channels, classes))
    return network


def resnet(model: str, classes: int) -> nn.Module:
    """Like Ringlet's, it normalises its own input, and so takes grey images too."""
    network: nn.Module = torchvision.models.get_model(model, num_classes=classes)
    for name, values in zip(("mean", "deviation"), IMAGENET, strict=True):
        network.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
    network.register_forward_pre_hook(lambda own, inputs: (inputs[0] - own.mean) / own.deviation)
    return network


def make_twin(model: str, channels: int, side: int, classes: int) -> nn.Module:
    """The network with fresh weights, for images of `side` pixels after resizing."""
    if model in RESNETS:
        return resnet(model, classes)
    makers = {"softmax": softmax, "cnn": cnn, "alexnet": alexnet, "flowers": flowers, "resnet9": resnet9}
    return makers[model](channels, side, classes)


def prepare(pixels: torch.Tensor, side: int) -> torch.Tensor:
    """NCHW bytes to what the networks take: floats from 0 to 1, resized."""
    images = pixels.float() / 255
    if images.shape[-2:] == (side, side):
        return images
    shrinks = max(images.shape[-2:]) > side
    return nn.functional.interpolate(images, size=(side, side), mode="bilinear", antialias=shrinks)
