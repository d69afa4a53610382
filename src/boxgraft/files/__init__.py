"""Writing files: whole or not at all, and never over what a user would miss."""

from boxgraft.files.atomic import replacing
from boxgraft.files.outputs import Derived, Output, check_folder, reporting

__all__ = ["Derived", "Output", "check_folder", "replacing", "reporting"]
