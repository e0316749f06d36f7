"""Time our training loop against a plain fp32 loop over a folder of images. It needs no data."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.figures import Figure
from webface.model import MODELS
from webface.model.config import TrainConfig, make_config
from webface.model.devices import choose_device, describe_device
from webface.model.precision import choose_precision
from webface.model.training.distributed import ProcessGroup
from webface.model.training.loop import Trainer
from webface.model.training.training_set import TrainingSet
from webface.vision.crop_specs import CropSpec

CLASSES, FACES = 10_575, 494_414  # CASIA-WebFace's
HELD_OUT = 200
TARGET_RATE, TARGET_RATIO = 30_000, 3  # for yi2014 on an H100


class ImageFolder(torch.utils.data.Dataset):
    """The equivalent of torchvision's ImageFolder with RandomHorizontalFlip, ToTensor and Normalize."""

    def __init__(self, root: Path) -> None:
        self.samples = [(path, int(path.parent.name)) for path in sorted(root.glob("*/*.jpg"))]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label = self.samples[index]
        image = Image.open(path)
        if torch.rand(1) < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        pixels = torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous()
        return (pixels.float() - 127.5) / 128, label


def plain_steps(config: TrainConfig, folder: Path, device: torch.device) -> Iterator[None]:
    """Yield after each step of the baseline: the same network and batch size, PyTorch's defaults, softmax."""
    encoder = MODELS[config.model].build_encoder(batch_norm=True, depth=config.depth)
    classifier = torch.nn.Linear(sum(encoder.heads.values()), CLASSES)
    network = torch.nn.Sequential(encoder.trunk, classifier).to(device)
    optimiser = torch.optim.AdamW(network.parameters())
    faces = ImageFolder(folder)
    loader = torch.utils.data.DataLoader(
        faces,
        config.batch_size,
        sampler=torch.utils.data.RandomSampler(faces, replacement=True, num_samples=10**9),
        num_workers=len(os.sched_getaffinity(0)),
        pin_memory=device.type == "cuda",
    )
    for pixels, labels in loader:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(pixels.to(device)), labels.to(device)).backward()
        optimiser.step()
        yield


def synthetic_faces(crop_spec: CropSpec, people: np.ndarray, scratch: Path) -> np.ndarray:
    """Write a face cache for our loop and a JPEG per class for the baseline, and return the cache.

    The images are smooth noise, which decodes about as fast as a face.
    """
    rng = np.random.default_rng(0)
    small = rng.integers(0, 256, (1000, 16, 16, crop_spec.channels), np.uint8)
    images = [Image.fromarray(noise.squeeze()).resize((crop_spec.width, crop_spec.height)) for noise in small]
    cache = np.lib.format.open_memmap(scratch / "cache.npy", "w+", np.uint8, (len(people), *crop_spec.shape))
    for index, image in enumerate(images):
        cache[index :: len(images)] = np.asarray(image).reshape(crop_spec.shape)
    for index in range(CLASSES):
        (folder := scratch / "folders" / str(index)).mkdir(parents=True)
        images[index % len(images)].save(folder / "face.jpg", quality=95)
    return np.load(scratch / "cache.npy", mmap_mode="r")


def images_per_second(steps: Iterator[object], count: int, batch_size: int, device: torch.device) -> float:
    """Return the throughput over `count` steps, after a warm-up."""

    def run_steps(count: int) -> float:
        assert len(list(islice(steps, count))) == count
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    started = run_steps(max(count // 5, 2))  # compiling and cuDNN's search happen here
    return count * batch_size / (run_steps(count) - started)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-train", description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="yi2014")
    parser.add_argument("--steps", type=int, help="to time (default: 300 on a GPU, 30 on the CPU)")
    parser.add_argument(
        "--batch-size", type=int, help="default: the recipe's for CASIA-WebFace; 32 on the CPU"
    )
    args = parser.parse_args()
    on_gpu = torch.cuda.is_available()
    steps = args.steps or (300 if on_gpu else 30)
    options = {"model": args.model, "epochs": 1000}
    if args.batch_size or not on_gpu:
        options["batch_size"] = args.batch_size or 32
    config = make_config(options, FACES)
    people = np.arange(FACES if on_gpu else 2 * (CLASSES + HELD_OUT)) % (CLASSES + HELD_OUT)

    with tempfile.TemporaryDirectory() as scratch:
        pixels = synthetic_faces(MODELS[config.model].crop_spec, people, Path(scratch))
        # The baseline runs first, because `choose_device` changes PyTorch's default settings.
        device = torch.device("cuda" if on_gpu else "cpu")
        plain = images_per_second(
            plain_steps(config, Path(scratch, "folders"), device), steps, config.batch_size, device
        )
        device = choose_device("auto")
        precision = choose_precision(device, config.model)
        trainer = Trainer(config, TrainingSet.split(pixels, people), ProcessGroup(device), precision)
        ours = images_per_second(trainer.run(), steps, trainer.batch_size, device)

    hardware = describe_device(device, precision)
    has_target = config.model == "yi2014" and "H100" in hardware
    figures = [Figure("Plain fp32 ImageFolder loop", f"{plain:,.0f} images/s")]
    for measure, text, value, target in (
        ("Our loop", f"{ours:,.0f} images/s", ours, TARGET_RATE),
        ("Speed against the plain loop", f"{ours / plain:.1f}×", ours / plain, TARGET_RATIO),
    ):
        goal = f"≥ {target:,}" if has_target else "none for this model and device"
        figures.append(Figure(measure, text, goal, not has_target or value >= target))
    print(f"{config.model}, {CLASSES:,} classes, batches of {config.batch_size}, on {hardware}.\n")
    print("| Measure | Figure | Target |\n|---|---|---|", *figures, sep="\n")
    sys.exit(0 if all(figure.is_met for figure in figures) else 1)


if __name__ == "__main__":
    main()
