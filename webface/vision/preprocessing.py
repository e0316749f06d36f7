"""Turn a face in a photo into a recogniser's input: crop it, order its channels and scale its pixels."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from webface.util.arrays import Floats
from webface.vision.alignment import align, arcface_crop
from webface.vision.crop_specs import ARCFACE_112, CropSpec
from webface.vision.onnx_runtime import to_nchw


@dataclass(frozen=True)
class Preprocessing:
    """How a recogniser was shown its training faces. The defaults are InsightFace's."""

    crop_spec: CropSpec = ARCFACE_112
    anti_aliased: bool = False
    channel_order: str = "RGB"  # or "BGR", or "L" for grey
    channels_last: bool = False
    # For pixels of 0-255: one value, or one for each channel in that order.
    mean: tuple[float, ...] = (127.5,)
    std: tuple[float, ...] = (127.5,)

    @property
    def takes_standard_crop(self) -> bool:
        """Whether `crop` gives ArcFace's 112×112 crop, which every face needs anyway."""
        return self.crop_spec == ARCFACE_112 and not self.anti_aliased

    def crop(self, image: Image.Image, landmarks: Floats) -> Image.Image:
        """Return the face at `landmarks` (5, 2), sampled from the photo at the recogniser's own size."""
        if self.anti_aliased:
            return Image.fromarray(align(image, landmarks, self.crop_spec).squeeze())
        crop = arcface_crop(image, landmarks, self.crop_spec)
        return crop.convert("L") if self.crop_spec.channels == 1 else crop

    def to_tensor(self, crops: list[Image.Image]) -> Floats:
        """Return the input (n, channels, height, width), or (n, height, width, channels), for these crops."""
        pixels = to_nchw(crops, self.channel_order)
        if any(self.mean) or set(self.std) != {1}:
            pixels -= np.array(self.mean, np.float32)[:, None, None]
            pixels /= np.array(self.std, np.float32)[:, None, None]
        return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1)) if self.channels_last else pixels
