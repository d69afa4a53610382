"""One thin reader for each label format. A reader parses; `check` judges."""

from boxgraft.data.formats.base import Reader
from boxgraft.data.formats.coco import Coco
from boxgraft.data.formats.createml import CreateMl
from boxgraft.data.formats.cvat import Cvat
from boxgraft.data.formats.dota import Dota
from boxgraft.data.formats.huggingface import HuggingFace
from boxgraft.data.formats.kitti import Kitti
from boxgraft.data.formats.label_studio import LabelStudio
from boxgraft.data.formats.labelme import LabelMe
from boxgraft.data.formats.ndjson import Ndjson
from boxgraft.data.formats.table import Table
from boxgraft.data.formats.via import Via
from boxgraft.data.formats.voc import Voc
from boxgraft.data.formats.yolo import Yolo

_ALL = (Coco, Voc, Yolo, LabelMe, Cvat, LabelStudio, Table, CreateMl, Via, HuggingFace, Ndjson, Kitti, Dota)
READERS: dict[str, type[Reader]] = {reader.name: reader for reader in _ALL}
FORMATS = tuple(READERS)
"""The names that `format` takes."""
