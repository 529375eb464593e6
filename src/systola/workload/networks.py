"""Built-in networks, generated from their published architectures.

Parameters are counted as in training, so a batch norm has a gain and a bias for each channel.
"""

from collections.abc import Callable
from functools import partial

from systola.workload.layers import Workload
from systola.workload.network import Network, Tensor

IMAGENET_IMAGE = (3, 224, 224)
IMAGENET_CLASSES = 1000


def _classifier(net: Network, x: Tensor) -> Workload:
    net.dense(net.global_avg_pool(x, name="avgpool"), IMAGENET_CLASSES, name="fc")
    return net.workload()


def _resnet(name: str, depths: tuple[int, ...], *, bottleneck: bool) -> Workload:
    """He et al. 2015, table 1. A bottleneck strides in its 3×3 convolution, as in v1.5."""
    net = Network(name, input=IMAGENET_IMAGE)
    conv = partial(net.conv, norm=True)
    x = conv(net.input, 64, 7, 2, activation="relu", name="conv1")
    x = net.max_pool(x, 3, 2, padding=1, name="maxpool")
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for index in range(depth):
            block = f"layer{stage + 1}.{index}"
            stride = 2 if stage > 0 and index == 0 else 1
            if bottleneck:
                y = conv(x, width, activation="relu", name=f"{block}.conv1")
                y = conv(y, width, 3, stride, activation="relu", name=f"{block}.conv2")
                y = conv(y, 4 * width, name=f"{block}.conv3")
            else:
                y = conv(x, width, 3, stride, activation="relu", name=f"{block}.conv1")
                y = conv(y, width, 3, name=f"{block}.conv2")
            if x.channels != y.channels:
                x = conv(x, y.channels, 1, stride, name=f"{block}.downsample")
            x = net.add(y, x, activation="relu", name=f"{block}.add")
    return _classifier(net, x)


def _mobilenet_v2() -> Workload:
    """Sandler et al. 2018, table 2."""
    stages = (  # expansion, channels, blocks, stride
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    net = Network("mobilenet-v2", input=IMAGENET_IMAGE)
    conv = partial(net.conv, norm=True, activation="relu6")
    x = conv(net.input, 32, 3, 2, name="conv1")
    for stage, (expansion, channels, depth, first_stride) in enumerate(stages):
        for index in range(depth):
            block = f"stage{stage + 1}.{index}"
            stride, wide = first_stride if index == 0 else 1, x.channels * expansion
            y = conv(x, wide, name=f"{block}.expand") if expansion > 1 else x
            y = conv(y, wide, 3, stride, groups=wide, name=f"{block}.depthwise")
            y = conv(y, channels, activation=None, name=f"{block}.project")
            x = net.add(y, x, name=f"{block}.add") if index > 0 else y
    return _classifier(net, conv(x, 1280, name="conv2"))


def _yolov3_tiny() -> Workload:
    """Darknet's yolov3-tiny.cfg, for COCO. Decoding the two heads into boxes is left out."""
    net = Network("yolov3-tiny", input=(3, 416, 416))
    conv = partial(net.conv, norm=True, activation="leakyrelu")
    predictions = 3 * (4 + 1 + 80)  # anchors × (box, objectness, classes)
    x, stages = net.input, []
    for stage in range(6):
        stages.append(conv(x, 16 << stage, 3))
        x = net.max_pool(stages[-1], 2, 2 if stage < 5 else 1, padding="same")
    neck = conv(conv(x, 1024, 3), 256, name="neck")
    net.conv(conv(neck, 512, 3, name="coarse.conv"), predictions, name="coarse.head")
    x = net.upsample(conv(neck, 128, name="fine.reduce"), 2, name="fine.upsample")
    x = conv(net.concat(x, stages[4]), 256, 3, name="fine.conv")
    net.conv(x, predictions, name="fine.head")
    return net.workload()


def _unet() -> Workload:
    """Ronneberger et al. 2015, figure 1: with no padding, a 572×572 tile gives 388×388 labels."""
    net = Network("unet", input=(1, 572, 572))

    def block(x: Tensor, filters: int, name: str) -> Tensor:
        for number in (1, 2):
            x = net.conv(
                x, filters, 3, padding="valid", activation="relu", name=f"{name}.conv{number}"
            )
        return x

    x, skips = net.input, []
    for level in range(1, 5):
        skips.append(block(x, 32 << level, f"down{level}"))
        x = net.max_pool(skips[-1], 2, name=f"down{level}.pool")
    x = block(x, 1024, "bottom")
    for level, skip in enumerate(reversed(skips), start=1):
        name = f"up{level}"
        x = net.conv_transpose(x, skip.channels, 2, name=f"{name}.deconv")
        x = net.concat(net.crop(skip, x.sides, name=f"{name}.crop"), x, name=f"{name}.concat")
        x = block(x, skip.channels, name)
    net.conv(x, 2, name="head")
    return net.workload()


NETWORKS: dict[str, Callable[[], Workload]] = {
    "resnet18": partial(_resnet, "resnet18", (2, 2, 2, 2), bottleneck=False),
    "resnet50": partial(_resnet, "resnet50", (3, 4, 6, 3), bottleneck=True),
    "mobilenet-v2": _mobilenet_v2,
    "yolov3-tiny": _yolov3_tiny,
    "unet": _unet,
}
