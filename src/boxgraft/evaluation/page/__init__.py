"""An evaluation in HTML."""
