"""A way of learning, as a benchmark applies it to one draw after another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from boxgraft.errors import BoxgraftError

if TYPE_CHECKING:
    from boxgraft import Detector


@dataclass(frozen=True)
class Method:
    """`learn`'s arguments, and in `forging` the settings of `forge`."""

    name: str = "graft"
    preset: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    steps: int | None = None
    forging: Mapping[str, object] = field(default_factory=dict)
    effort: str = "auto"

    def __post_init__(self) -> None:
        if self.forging and not self.forges:
            raise BoxgraftError("settings of the generator are for a method that uses it: --method niff")

    @property
    def arguments(self) -> dict[str, Any]:
        chosen = {
            "preset": self.preset,
            "settings": self.settings,
            "steps": self.steps,
            "effort": self.effort,
        }
        return {"method": self.name, **chosen}

    @property
    def forges(self) -> bool:
        usual = "generator" if self.name == "niff" else "none"
        return self.settings.get("replay.source", usual) == "generator"

    def check(self, arch: str, preset: str | None, settings: Mapping[str, object] | None) -> None:
        """Refuse now what would be refused once `train` has made a base with these arguments."""
        from boxgraft.detector import methods as teaching
        from boxgraft.papers.defrcn import presets as rcnn_presets
        from boxgraft.papers.niff.presets import FORGING
        from boxgraft.settings import chosen

        plan = chosen(rcnn_presets.PRESETS, preset or "cpu", settings) if arch == "defrcn" else None
        teaching.teacher(
            self.name, plan.scale if plan else None, self.preset, self.settings, self.steps, 0, self.effort
        )
        if plan and self.forges:
            chosen(FORGING, self.preset or plan.scale, self.forging)
        if plan and self.name == "imprint" and not (plan.cosine_epochs or plan.design.cosine):
            raise BoxgraftError(
                "imprinting needs a cosine classifier: add --train-preset expandable or expandable-cpu"
            )

    def prepared(self, base: Detector) -> Detector:
        """`base` with the generator that every lesson would otherwise train for itself."""
        if not self.forges or (base.describe().get("generator_classes") and not self.forging):
            return base
        return base.forge(preset=self.preset, settings=self.forging)

    def __str__(self) -> str:
        effort = self.effort if self.name == "graft" else None
        chosen = {"effort": effort, "preset": self.preset, "steps": self.steps, **self.settings}
        chosen |= {f"generator's {name}": value for name, value in self.forging.items()}
        return ", ".join([self.name, *(f"{name}={one}" for name, one in chosen.items() if one is not None)])
