"""TANDA's state-based generator, evaluated with NumPy."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from augfit.core import keyed_rng
from augfit.core.samplers.base import FloatArray, Sampler, SamplingContext, check_length, get_transform_index
from augfit.core.step_batch import SKIP
from augfit.core.types import IndexArray, JsonObject
from augfit.utils.errors import AugfitError

_MAX_LOGIT_BOUND = 100  # The exponential of a logit must not overflow.
_GATE_COUNTS = {"lstm": 4, "gru": 3}
_ESTIMATION_SEQUENCE_COUNT = 4096  # The standard error of an estimated probability is then under 0.008.


@dataclass
class RecurrentSampler(Sampler):
    """An LSTM or GRU that reads the previous transform and outputs logits within +-`bound` for the next.

    `weights` are laid out as in torch's LSTMCell and GRUCell, plus `start` (the first input) and a linear readout.
    Output i selects `outcomes[i]`: an index among the policy's `count` transforms, or SKIP for an excluded one.
    """

    kind = "recurrent"
    cell: str
    weights: dict[str, FloatArray]
    bound: float
    length: int
    outcomes: list[int]
    count: int

    def __post_init__(self) -> None:
        check_length(self.length)
        output_count = len(self.outcomes)
        hidden_size = self.weights["readout"].shape[1]
        gate_size = _GATE_COUNTS[self.cell] * hidden_size
        expected_shapes = {
            "start": (output_count,),
            "readout": (output_count, hidden_size),
            "readout_bias": (output_count,),
            "weight_ih": (gate_size, output_count),
            "weight_hh": (gate_size, hidden_size),
            "bias_ih": (gate_size,),
            "bias_hh": (gate_size,),
        }
        if {name: weight.shape for name, weight in self.weights.items()} != expected_shapes:
            raise AugfitError(f"The recurrent weights must have the shapes {expected_shapes}.")
        if not all(np.isfinite(weight).all() for weight in self.weights.values()):
            raise AugfitError("The recurrent weights must be finite.")
        if not 0 < self.bound <= _MAX_LOGIT_BOUND:
            raise AugfitError(f"bound must be between 0 and {_MAX_LOGIT_BOUND}, not {self.bound!r}.")

    def choose_steps(self, random_values: FloatArray, context: SamplingContext) -> IndexArray:
        weights = self.weights
        hidden = memory = np.zeros((len(random_values), weights["readout"].shape[1]))
        input_term = weights["weight_ih"] @ weights["start"]
        outputs = np.empty(random_values.shape, np.intp)
        for step_index in range(self.length):
            hidden, memory = self._update_state(input_term + weights["bias_ih"], hidden, memory)
            logits = self.bound * np.tanh(hidden @ weights["readout"].T + weights["readout_bias"])
            cumulative_weights = np.exp(logits).cumsum(1)
            thresholds = random_values[:, step_index, None] * cumulative_weights[:, -1:]
            outputs[:, step_index] = np.count_nonzero(cumulative_weights[:, :-1] <= thresholds, axis=1)
            input_term = weights["weight_ih"].T[outputs[:, step_index]]
        return np.array(self.outcomes)[outputs]

    def _update_state(
        self, input_term: FloatArray, hidden: FloatArray, memory: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        gate_count = _GATE_COUNTS[self.cell]
        hidden_term = hidden @ self.weights["weight_hh"].T + self.weights["bias_hh"]
        preactivations = input_term + hidden_term
        size = hidden.shape[1]
        sigmoids = 0.5 + 0.5 * np.tanh(preactivations / 2)
        gates = [sigmoids[:, index * size : (index + 1) * size] for index in range(gate_count)]
        candidate_columns = slice(2 * size, 3 * size)
        if self.cell == "gru":
            reset_gate, update_gate, _ = gates
            candidate = np.tanh(input_term[..., candidate_columns] + reset_gate * hidden_term[:, candidate_columns])
            return candidate + update_gate * (hidden - candidate), memory
        input_gate, forget_gate, _, output_gate = gates
        memory = forget_gate * memory + input_gate * np.tanh(preactivations[:, candidate_columns])
        return output_gate * np.tanh(memory), memory

    def _sample_counts(self) -> FloatArray:
        """Return (sequence count, transform count) occurrences, in sequences drawn with fixed keys."""
        indices = np.arange(_ESTIMATION_SEQUENCE_COUNT)
        steps = self.draw(keyed_rng.item_keys(0, 0, indices)).steps
        counts = np.zeros((len(indices), self.count + 1))  # The last column counts SKIP.
        np.add.at(counts, (indices[:, None], steps), 1)
        return counts[:, :-1]

    def get_expected_counts(self, label: Hashable = None) -> FloatArray:
        return np.asarray(self._sample_counts().mean(0))

    def get_inclusion_probabilities(self, label: Hashable = None) -> FloatArray:
        return np.asarray(self._sample_counts().clip(max=1).mean(0))

    def reindex(self, new_indices: Sequence[int], transform_count: int) -> Sampler:
        outcomes = [SKIP if index == SKIP else new_indices[index] for index in self.outcomes]
        return replace(self, outcomes=outcomes, count=transform_count)

    def to_json(self, names: Sequence[str]) -> JsonObject:
        return {
            "kind": self.kind,
            "cell": self.cell,
            "bound": float(self.bound),
            "length": int(self.length),
            "outputs": [None if index == SKIP else names[index] for index in self.outcomes],
            "weights": {name: weight.tolist() for name, weight in self.weights.items()},
        }

    @classmethod
    def from_json(cls, data: JsonObject, names: Sequence[str]) -> Sampler:
        weights = {name: np.array(weight, float) for name, weight in data["weights"].items()}
        outcomes = [SKIP if name is None else get_transform_index(name, names) for name in data["outputs"]]
        return cls(data["cell"], weights, data["bound"], data["length"], outcomes, len(names))
