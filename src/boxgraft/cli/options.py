"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

POSITIVE = Parameter(validator=Number(gte=1))
SEVERAL = Parameter(consume_multiple=1)

Model = Annotated[
    str,
    Parameter(help="A model file, `starter`, `starter-fast`, `starter-large`, or a host such as `hf:NAME`."),
]
Data = Annotated[Path, Parameter(help="A folder of labelled images, a label file or a zip.")]
Out = Annotated[Path, Parameter(help="The model file to write.", metavar="MODEL")]
Overwrite = Annotated[bool, Parameter(help="Replace files even where that loses work.", show_default=False)]
Flag = Annotated[bool, Parameter(show_default=False)]
Json = Annotated[bool, Parameter(help="Print JSON.", show_default=False)]
Format = Annotated[
    str | None, Parameter(help="The label format, where the files leave a doubt.", metavar="FORMAT")
]
Split = Annotated[
    str | None, Parameter(help="The split to read in place of `train`, or `all`.", metavar="SPLIT")
]
TestSplit = Annotated[
    str | None, Parameter(help="The split to test on in place of `test` or `val`, or `all`.", metavar="SPLIT")
]
Folder = Annotated[Path | None, Parameter(metavar="DIR")]
Names = Annotated[list[str] | None, SEVERAL, Parameter(metavar="NAME...")]
Steps = Annotated[int | None, Parameter(validator=Number(gte=0), metavar="N")]
TrainingSteps = Annotated[int | None, POSITIVE, Parameter(metavar="N")]
Seed = Annotated[
    int, Parameter(help="Seeds every random choice.", validator=Number(gte=0, lt=2**32), metavar="S")
]
# Spelled out, so that a typo is refused before a benchmark trains its base.
Method = Annotated[
    Literal["graft", "imprint", "niff", "finetune"], Parameter(help="The way of learning.", metavar="METHOD")
]
Effort = Annotated[Literal["quick", "auto", "thorough"], Parameter(metavar="EFFORT")]
Arch = Annotated[
    Literal["dinov2", "defrcn"], Parameter(help="The family of the base detector.", metavar="ARCH")
]
Preset = Annotated[str | None, Parameter(help="A named choice of settings.", metavar="PRESET")]
Settings = Annotated[
    list[str] | None, SEVERAL, Parameter(help="Change settings of the preset.", metavar="NAME=VALUE...")
]
OtherData = Annotated[Path | None, Parameter(metavar="DATA")]
Backbone = Annotated[
    str | None, Parameter(help="The backbone's name in timm, its folder, or MSRA's .pkl.", metavar="NAME")
]
