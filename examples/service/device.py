"""The GPU, through PyTorch. tests/programs/gpu/device.py stands in for it where there is none."""

from typing import NoReturn

import torch

SIZE, STEPS = 4096, 200


def open_device() -> None:
    torch.zeros(1, device="cuda")


def diffuse() -> float:
    """Heats one edge of a plate, and returns the plate's mean temperature a while later."""
    try:
        plate = torch.zeros(SIZE, SIZE, dtype=torch.float64, device="cuda")
        plate[0] = 100
        for _ in range(STEPS):
            around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
            plate[1:-1, 1:-1] = around / 4
        return float(plate.mean())
    finally:
        plate = around = torch.zeros(0)
        torch.cuda.empty_cache()


def saturate() -> NoReturn:
    matrix = torch.ones(8192, 8192, device="cuda")
    while True:
        torch.mm(matrix, matrix)


def fill() -> object:
    """Takes all the memory there is, and holds it while the result lives."""
    held, size = [], 1 << 36
    while size >= 1 << 24:
        try:
            held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        except RuntimeError:
            size //= 2
    return held
