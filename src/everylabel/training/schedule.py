"""SGDR (Loshchilov and Hutter) with periods of equal length, and a constant rate during warm-up."""

from math import cos, pi

from everylabel.training.settings import Finetune


def steps_per_epoch(settings: Finetune, images: int) -> int:
    return -(-images // settings.batch_size)


def learning_rate(settings: Finetune, epoch: float) -> float:
    """The learning rate at `epoch`, which counts from 0, in fractions."""
    if epoch < settings.warmup_epochs:
        return settings.warmup_lr
    period = settings.period_epochs or settings.epochs
    return settings.min_lr + (settings.max_lr - settings.min_lr) * (1 + cos(pi * (epoch % period) / period)) / 2
