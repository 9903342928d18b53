"""A network as an estimator: the hold-out, the calibration, and the learned weights."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from sklearn.base import clone

from restdx.arrays import Array
from restdx.cohort import Cohort
from restdx.models import training
from restdx.models.base import Importance, Model, Observer
from restdx.models.fitting import scale_of
from restdx.models.isolation import isolated
from restdx.models.mixins import STILL_GUESSING, Epoch, ScoresHeldOut, Training, TrainsInEpochs
from restdx.models.settings import Count, CountOrZero, Fraction, NonNegative, Positive
from restdx.models.splits import hold_outs
from restdx.models.stopping import BestEpoch, update_average
from restdx.models.training import Epochs, Inputs, Network, Stage
from restdx.models.views import Viewed, fixed_turns
from restdx.models.wrappers.edge_path import EdgePath
from restdx.statistics.calibration import FEWEST_PEOPLE, VAGUE, Calibration, Scale
from restdx.targets import Target

MOST_AVERAGED = 500
Members = Annotated[int, Field(ge=1, le=50)]
Views = Annotated[int, Field(ge=0, le=100)]
USUAL_VIEWS = 4


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkModel(ScoresHeldOut, TrainsInEpochs):
    """A subclass says what the inputs are (`_inputs`), and what the network is (`_build`).

    Args:
        epochs: The most passes over the training people.
        patience: Training stops once the held-out loss has not improved for this many steps. With 0, or with nobody
            held out, every epoch is run.
        average: Whether the weights that are scored and kept are the average over the epochs so far. If not, those of
            the best epoch are kept.
        batch_size: People in a step.
        learning_rate: The optimiser's rate.
        weight_decay: The optimiser's decay.
        dropout: The share of units dropped in training.
        holdout: The share of the training people kept back to choose the epoch and calibrate; 0 turns that off.
        members: How many networks are averaged, each with other people held out. With nobody held out, there is one.
        views: For a network of windows: these are drawn anew in each epoch, and a person's score is the mean over this
            many fixed rotations of their scan. 0 keeps the windows fixed.
        edge_path: Wrap the network in `EdgePath`.
        device: Where it trains: "cpu", "cuda", or "auto" for CUDA if there is one.
        precision: What training's products are in: "float32", "bfloat16", or "auto" for bfloat16 where the device
            has it. People are always scored in float32.
    """

    epochs: Count = 60
    patience: CountOrZero = 100
    average: bool = True
    batch_size: Count = 32
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 5e-4
    dropout: Fraction = 0.2
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    members: Members = 3
    views: Views = 0
    edge_path: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"

    learned: ClassVar[Mapping[str, Any]] = {
        "weights_": dict[str, Array],
        "controls_": dict[str, Array],
        "calibration_": Calibration,
        "training_": Training,
        "standard_": Scale,  # of this network's own held-out scores, where it is one of several
        "others_": list[Model],  # the further members; this one is the first
    }

    if TYPE_CHECKING:
        standard_: Scale = field(init=False)

    def trains_on(self) -> str:
        return training.resolve_device(self.device)

    def expanded(self) -> Model:
        return EdgePath(clone(self).set_params(edge_path=False)) if self.edge_path else self

    def schedule(self) -> dict[str, int]:
        return {stage.setting: stage.epochs for stage in self._stages()}

    def memory_needed(self, cohort: Cohort) -> int:
        widest = max(len(cohort.atlas(name)) for name in self.atlases_in(cohort))
        return 300_000_000 + 250 * self.batch_size * widest * (widest + 400)

    def contributions(self, person: Cohort) -> dict[str, Array]:
        """The gradient at this person, times their difference from the controls, as a mean over the members."""
        slope, each = (
            person.target.score(self.calibration_.slope),
            [one._own_contributions(person) for one in self._members()],
        )
        return {atlas: slope * np.mean([own[atlas] for own in each], axis=0) for atlas in each[0]}

    def importance(self, cohort: Cohort) -> dict[str, Importance]:
        return _averaged([member._own_importance(cohort) for member in self._members()])

    def importance_as_published(self, cohort: Cohort) -> dict[str, Importance]:
        return _averaged([member._own_published_importance(cohort) for member in self._members()])

    def _members(self) -> list["NetworkModel"]:
        """Each as a model of its own."""
        if not self.others_:
            return [self]
        first = copy(self)
        first.others_, first._network = [], self._network
        return [first, *self.others_]

    def _own_contributions(self, person: Cohort) -> dict[str, Array]:
        if not self._edge_inputs():
            return {}
        tensors = training.gather(self._inputs(person), np.arange(1))
        edges = {atlas: tensors[at].requires_grad_() for atlas, at in self._edge_inputs().items()}
        score = person.target.score(self.target_.from_outputs(self._network(*tensors)[0]))
        gradients = torch.autograd.grad(score.sum(), list(edges.values()))
        result = {}
        for (atlas, value), gradient in zip(edges.items(), gradients, strict=True):
            terms = gradient.numpy()[0] * (value.detach().numpy()[0] - self.controls_[atlas])
            terms = terms.reshape(-1, *terms.shape[-2:]).sum(axis=0)
            result[atlas] = (terms + terms.T) / person.target.score(self.standard_.spread)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_network"}

    def _fit(self, cohort: Cohort, y: Array, observer: Observer | None) -> None:
        if self.edge_path:
            self.whole_ = self.expanded().fit(cohort, y, observer)
            self.scale_ = scale_of(self.whole_)
        else:
            self._fit_held_out(cohort, y, observer)

    def _fit_held_out(self, cohort: Cohort, y: Array, observer: Observer | None) -> Array:
        masks, target = hold_outs(cohort, y, self.holdout, self.random_state, self.members), cohort.target
        seeds = np.random.default_rng(abs(self.random_state)).integers(2**31, size=len(masks) - 1).tolist()
        self.others_: list[NetworkModel] = [clone(self).set_params(members=1, random_state=seed) for seed in seeds]
        scores = target.no_scores(len(y))
        for at, (member, held) in enumerate(zip((self, *self.others_), masks, strict=True)):
            if member is not self:
                member._begin(cohort, y)
                member.others_, member.calibration_ = [], Calibration()
            own = member._fit_member(cohort, y, held, observer and partial(_observe_part, observer, at, len(masks)))
            # They stop at different epochs, and would otherwise count by how sure each had become.
            member.standard_ = Scale.of(own) if len(masks) > 1 else Scale()
            scores[held] = member.standard_.standard(own)
        calibrating, held_out = scores.copy(), int(np.sum(masks))
        if self.holdout and not held_out:
            # Too few to hold any out. So small a sample sets only the scale, and no slope is fitted to it.
            sample = np.random.default_rng(0).permutation(len(y))[: FEWEST_PEOPLE - 1]
            calibrating[sample] = self._over_views(cohort[sample])
        self.calibration_: Calibration = target.calibration(calibrating, y)
        self.training_ = self.training_._replace(members=len(masks), views=self.views)
        self.details_ |= self._details() | {"people held out": held_out}
        self.scale_ = Scale.of(self.calibration_(scores))
        return self.calibration_(scores)

    def _fit_member(self, cohort: Cohort, y: Array, held: Array, observer: Observer | None) -> Array:
        """Train one network without some people, and return their scores."""
        target = cohort.target
        people, labels, wanted = cohort[~held], y[~held], target.for_a_network(y)
        with isolated(self.random_state):
            self._prepare(people, target.strata(labels))
            network = self._trained(people, wanted[~held], cohort[held], wanted[held], observer)
            self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
            inputs, controls = self._inputs(people), np.flatnonzero(target.reference(labels))[:MOST_AVERAGED]
            self.controls_ = {
                atlas: np.mean([inputs[at][row[None]][0] for row in controls], axis=0)
                for atlas, at in self._edge_inputs().items()
            }
            return self._over_views(cohort[held]) if held.any() else target.no_scores(0)

    def _trained(self, people: Cohort, y: Array, held: Cohort, held_y: Array, observer: Observer | None) -> Network:
        """A network after all its stages, at the epoch that the held-out people choose."""
        device = self.trains_on()
        precision = training.resolve_precision(self.precision, device)
        self.training_ = Training(device, precision, history=[])
        network, stages = self._build().to(device), self._stages()

        def draw() -> Inputs:
            return self._inputs(Viewed.of(people, torch.rand(len(people)).numpy()) if self.views else people)

        for at, stage in enumerate(stages):
            epochs = training.train(network, draw, y, self.target_.loss, stage, self.batch_size, precision)
            if stage.name == "training":
                patience = math.ceil(self.patience / math.ceil(len(y) / self.batch_size))
                best = BestEpoch(patience) if patience and len(held) else None
                progress = self._classifying(
                    network, epochs, stage, best, held, held_y, self.target_.loss_of_guessing(y)
                )
            else:
                progress = ((epoch, stage.epochs - epoch.number, None) for epoch in epochs)
            for epoch, left, score in progress:
                if "classification" in epoch.losses:
                    epoch.losses[self.target_.words.loss] = epoch.losses.pop("classification")
                self.training_.history.append(epoch)
                if observer:
                    done, later = len(self.training_.history), sum(each.epochs for each in stages[at + 1 :])
                    observer(done / (done + left + later), score)
        return network

    def _classifying(
        self,
        network: Network,
        epochs: Epochs,
        stage: Stage,
        best: BestEpoch | None,
        held: Cohort,
        held_y: Array,
        guessing: float,
    ) -> Iterator[tuple[Epoch, int, Callable[[Cohort], Array] | None]]:
        """Each epoch, the fewest still to come, and a scorer. It leaves the kept weights in place."""
        kept = deepcopy(network) if self.average else network
        for epoch in epochs:
            last = stage.epochs
            if self.average:
                update_average(kept, network, epoch.number)
            if best:
                scores = self._scores(kept, held, self.batch_size, self.training_.precision)
                epoch.losses["held-out"] = _calibrated_loss(self.target_, scores, held_y)
                best.consider(epoch.number, epoch.losses["held-out"], kept)
                if epoch.losses.get("classification", 0) >= STILL_GUESSING * guessing:
                    best.plateau = epoch.number
                last = min(last, best.last)
            yield epoch, last - epoch.number, lambda new: self._scores(kept, new)
            if epoch.number >= last:
                break
        # An average hardly worsens while it waits, and so few people often find an early epoch best by chance.
        goes_back = best and not self.average
        network.load_state_dict(best.weights if best and goes_back else kept.state_dict())
        if best:
            self.training_ = self.training_._replace(chosen_epoch=best.epoch if goes_back else epoch.number)

    def _scores(self, network: Network, cohort: Cohort, batch_size: int = 1, precision: str = "float32") -> Array:
        """Before calibration."""
        outputs = training.logits(network, self._inputs(cohort), batch_size, precision)
        return np.asarray(self.target_.from_outputs(outputs))

    def _log_odds(self, cohort: Cohort) -> Array:
        if self.edge_path:
            return self.whole_.decision_function(cohort)
        standard = [member.standard_.standard(member._over_views(cohort)) for member in (self, *self.others_)]
        return self.calibration_(np.mean(standard, axis=0))

    def _over_views(self, cohort: Cohort) -> Array:
        """This member's scores."""
        if not self.views:
            return self._scores(self._network, cohort)
        # A batch is one person's views, so nobody else can change how their score is rounded.
        repeated = cohort[np.repeat(np.arange(len(cohort)), self.views)]
        scores = self._scores(
            self._network, Viewed.of(repeated, np.tile(fixed_turns(self.views), len(cohort))), self.views
        )
        return np.asarray(scores.reshape(len(cohort), self.views, *scores.shape[1:]).mean(axis=1))

    @cached_property
    def _network(self) -> Network:
        with torch.random.fork_rng([]):
            network = self._build()
        network.load_state_dict({name: torch.tensor(value) for name, value in self.weights_.items()})
        return network.eval().requires_grad_(False)

    def _prepare(self, cohort: Cohort, y: Array) -> None:
        """Learn whatever the inputs and the network's shape depend on. For a number, `y` is its two halves."""

    def _inputs(self, cohort: Cohort) -> Inputs:
        raise NotImplementedError

    def _build(self) -> Network:
        """A fresh network, from the settings and learned state alone."""
        raise NotImplementedError

    def _stages(self) -> list[Stage]:
        return [Stage("training", self.epochs, self.learning_rate, self.weight_decay)]

    def _edge_inputs(self) -> dict[str, int]:
        """For a model that gives one person's contributions: which input holds each atlas's connectivity."""
        return {}

    def _own_importance(self, cohort: Cohort) -> dict[str, Importance]:
        """What drives one member."""
        return Model.importance(self, cohort)

    def _own_published_importance(self, cohort: Cohort) -> dict[str, Importance]:
        return {}

    def _details(self) -> dict[str, float | str]:
        """Learned values for the report."""
        return {}


def _observe_part(
    observer: Observer, at: int, count: int, share: float, score: Callable[[Cohort], Array] | None
) -> None:
    observer((at + share) / count, None if at else score)


def _averaged(members: list[dict[str, Importance]]) -> dict[str, Importance]:
    """With how far they disagree."""
    result = dict(members[0])
    for atlas in result if len(members) > 1 else ():
        edges, regions = (
            np.array([own[atlas].edges for own in members]),
            np.array([own[atlas].regions for own in members]),
        )
        result[atlas] = result[atlas]._replace(
            edges=edges.mean(axis=0),
            regions=regions.mean(axis=0),
            edge_sd=edges.std(axis=0, ddof=1),
            region_sd=regions.std(axis=0, ddof=1),
        )
    return result


def _calibrated_loss(target: Target, scores: Array, y: Array) -> float:
    """Calibrated first, as the answers will be: a network grows too sure before it ranks worse."""
    calibrated, losses = target.calibration(scores, y, prior=VAGUE)(scores), []
    for contrast in target.contrasts:
        who, values = contrast.among(y)
        losses.append(contrast.loss(torch.tensor(contrast.score(calibrated[who])), torch.tensor(values).double()))
    return float(torch.stack(losses).mean())
