"""Assembles the source of an exported policy."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from augfit.core.policy_record import PolicyRecord
from augfit.image.config import ImageConfig
from augfit.image.export.definitions import select_definitions
from augfit.image.export.stages import Option, Stage, StageReader, StepType
from augfit.image.export.targets import TARGETS, Call, ExportTarget, format_number
from augfit.utils.errors import AugfitError

LIMITATION_PREFIX = "# - "
_INDENT = "    "
_MAX_LINE_LENGTH = 100
_FLIP_KINDS = ("flip-horizontal", "flip-vertical")


@dataclass(frozen=True)
class ImageExporter:
    config: ImageConfig

    def export_source(self, policy: PolicyRecord, target: str) -> str:
        if target not in TARGETS:
            raise AugfitError(f"target must be {' or '.join(map(repr, TARGETS))}, not {target!r}.")
        library = TARGETS[target]
        reader = StageReader(policy)
        steps = list(self._create_steps(reader.stages, library))
        limitations = [*reader.limitations, *self._list_limitations(policy, reader.stages, target)]
        if self.config.resize:
            steps.insert(0, library.create_resize(self.config.resize))
        if self.config.normalization:
            steps += library.create_normalization(self.config.normalization)
        if not steps and target == "torchvision":  # Its Compose needs a step.
            steps.append(Call("v2.Identity", []))
        pipeline = f"transform = {_format_call(Call(library.compose_name, [_merge_repeats(steps)]))}"
        header = (
            f'"""An augmentation policy for {library.library_name}, exported by augfit. It is `transform`, at the end.'
        )
        header += f'\n\n{library.usage}\n"""'
        if limitations:
            header += "\n\n# These parts of the policy have no equivalent here:"
            header += "".join(f"\n{LIMITATION_PREFIX}{limitation}" for limitation in limitations)
        return f"{header}\n\n{select_definitions(pipeline, target)}\n\n\n{pipeline}\n"

    def _create_steps(self, stages: Sequence[Stage], library: ExportTarget) -> Iterator[Call]:
        for step_type, group in groupby(stages, _get_step_type):
            run = list(group)
            if step_type is None:
                yield from (self._create_choice(stage, library) for stage in run)
            elif all(len(stage) == 1 and stage[0].transforms[0].kind in _FLIP_KINDS for stage in run):
                yield from (library.create_flip(option.transforms[0].kind, option.probability) for (option,) in run)
            else:
                yield self._create_step(step_type, run, library)

    def _create_step(self, step_type: StepType, stages: Sequence[Stage], library: ExportTarget) -> Call:
        keywords = [] if step_type is StepType.ADJUST else [f"border={library.border_names[self.config.border]}"]
        mask_fill = self.config.annotations.mask_fill
        if step_type is StepType.WARP and mask_fill is not None:
            keywords.append(f"mask_fill={format_number(mask_fill)}")
        stage_sources = [_format_list([_format_option(option) for option in stage]) for stage in stages]
        return Call(step_type, [_merge_repeats(stage_sources), *keywords])

    def _create_choice(self, stage: Stage, library: ExportTarget) -> Call:
        """Return the step for a stage whose options need different classes."""
        steps = []
        probabilities = []
        for step_type in dict.fromkeys(option.step_type for option in stage):
            options = [option for option in stage if option.step_type is step_type]
            total = sum(option.probability for option in options)
            conditional = tuple(replace(option, probability=option.probability / total) for option in options)
            steps.append(self._create_step(step_type, [conditional], library))
            probabilities.append(total)
        return library.create_choice(steps, probabilities)

    def _list_limitations(self, policy: PolicyRecord, stages: Sequence[Stage], target: str) -> Iterator[str]:
        if policy.mixing is not None:
            yield f"MixUp and CutMix act on batches, so add them to the training loop: {policy.mixing!r}."
        step_types = [_get_step_type(stage) for stage in stages]
        resampling_count = step_types.count(None)
        resampling_count += sum(step_type in (StepType.WARP, StepType.DISTORT) for step_type, _ in groupby(step_types))
        if resampling_count > 1:
            yield "Fusion across steps: each step resamples the image, which blurs more and changes the border."
        if self.config.resize and self.config.resize.crop_area:
            yield "crop_area: a crop that does not fit is drawn again, and the border begins at the crop's edge."
        if self.config.normalization and target == "albumentations":
            yield "normalize: the output is (H, W, C). Add A.ToTensorV2() for (C, H, W)."
        for name in ("channels", "value_range", "frames", "min_visibility"):
            if policy.options.get(name) is not None:
                yield f"{name}={policy.options[name]!r}: the library's own convention applies."


def _get_step_type(stage: Stage) -> StepType | None:
    step_types = {option.step_type for option in stage}
    return step_types.pop() if len(step_types) == 1 else None


def _format_option(option: Option) -> str:
    first = option.transforms[0]
    arguments = [first.kind.replace("-", "_")]
    if first.has_random_magnitude:
        arguments.append(f"({', '.join(map(format_number, first.magnitude_bounds))})")
    elif first.magnitude_range is not None:
        magnitudes = ", ".join(format_number(transform.magnitude) for transform in option.transforms)
        arguments.append(magnitudes if len(option.transforms) == 1 else f"[{magnitudes}]")
    arguments.append(f"p={format_number(option.probability)}")
    if first.has_random_magnitude and first.is_multiplicative and first.magnitude_bounds[0] > 0:
        arguments.append("log=True")
    return f"Option({', '.join(arguments)})"


def _merge_repeats(members: Sequence[str | Call]) -> list[str]:
    """Return the members' sources, with a run of equal ones written as `*[member] * count`."""
    runs = ((source, len(list(run))) for source, run in groupby(map(_format_member, members)))
    return [source if count == 1 else f"*[{source}] * {count}" for source, count in runs]


def _format_member(member: str | Call) -> str:
    return member if isinstance(member, str) else _format_call(member)


def _format_call(call: Call) -> str:
    arguments = (
        _format_member(argument) if isinstance(argument, str | Call) else _format_list(argument, is_multiline=True)
        for argument in call.arguments
    )
    return f"{call.name}({', '.join(arguments)})"


def _format_list(members: Sequence[str | Call], *, is_multiline: bool = False) -> str:
    sources = list(map(_format_member, members))
    line = f"[{', '.join(sources)}]"
    if not sources or (not is_multiline and len(line) <= _MAX_LINE_LENGTH):
        return line
    return "[\n" + "".join(f"{textwrap.indent(source, _INDENT)},\n" for source in sources) + "]"
