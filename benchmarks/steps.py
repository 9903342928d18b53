"""Timing training steps of a network, as restdx takes them and as a plain form does."""

import time

import numpy as np
import torch

from restdx.models import training
from restdx.models.isolation import isolated
from restdx.targets import TwoClasses


def prepared(model, cohort):
    """All that a fit does before its first step: the inputs, the labels and a fresh network.

    Args:
        model: The estimator to prepare.
        cohort: The training people.
    """
    y = model._begin(cohort, cohort.labels)
    model._prepare(cohort, y)
    return model._inputs(cohort), y, model._build()


def seconds_a_step(model, inputs, y, network, steps):
    """Seconds a step through the product's own loop, after two steps to warm up.

    Args:
        model: The estimator, prepared for a fit.
        inputs: The model's inputs for all people.
        y: The labels, 0 or 1, (people,).
        network: Its restdx network, which holds the weights.
        steps: How many steps to time.
    """
    stage = model._stages()[-1]._replace(epochs=1)
    precision = training.resolve_precision(model.precision, "cpu")

    def take(count):
        rows = np.arange(count * model.batch_size) % len(y)
        picked = [Picked(each, rows) for each in inputs]
        started = time.perf_counter()
        next(training.train(network, picked.copy, y[rows], TwoClasses().loss, stage, model.batch_size, precision))
        return (time.perf_counter() - started) / count

    with isolated(0):
        take(2)
        return take(steps)


class Picked:
    """Chosen rows of a table, read only when they are asked for.

    Args:
        table: One of a model's inputs.
        rows: The rows to show, in order; they may repeat.
    """

    def __init__(self, table, rows):
        self.table, self.rows = table, rows

    def __getitem__(self, people):
        return self.table[self.rows[people]]


def plain_seconds_a_step(losses, model, inputs, y, network, steps, threads):
    """Seconds a step of a plain form, after one step to warm up.

    Args:
        losses: The plain form's function, from `reference`.
        model: The estimator, prepared for a fit.
        inputs: The model's inputs for all people.
        y: The labels, 0 or 1, (people,).
        network: Its restdx network, which holds the weights.
        steps: How many steps to time.
        threads: How many threads torch may use.
    """
    torch.set_num_threads(threads)
    weight = model.lambda_hw if hasattr(model, "lambda_hw") else model.contrastive_weight
    optimiser, times = model._stages()[-1].optimiser(network.parameters()), []
    for _ in range(steps + 1):
        started = time.perf_counter()
        batch = training.gather([*inputs, y], torch.randperm(len(y))[: model.batch_size].numpy())
        _, classification, contrastive = losses(model, network, *batch)
        optimiser.zero_grad()
        (classification + weight * contrastive).backward()
        optimiser.step()
        times.append(time.perf_counter() - started)
    return float(np.mean(times[1:]))


def flops_a_step(model, inputs, y, network, plain=None):
    """The floating-point operations in one step's matrix products.

    Args:
        model: The estimator, prepared for a fit.
        inputs: The model's inputs for all people.
        y: The labels, 0 or 1, (people,).
        network: Its restdx network, which holds the weights.
        plain: A plain form's function, to count in place of restdx's own losses.
    """
    from torch.utils.flop_counter import FlopCounterMode

    *batch, labels = training.gather([*inputs, y], np.arange(model.batch_size))
    with FlopCounterMode(display=False) as counter:
        if plain:
            sum(plain(model, network, *batch, labels)[1:]).backward()
        else:
            sum(network.losses("training", batch, labels, TwoClasses().loss).values()).backward()
    return counter.get_total_flops()
