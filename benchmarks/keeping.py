"""Results that outlast a run, so that a long comparison resumes."""

import json

from boxgraft.files import replacing


def kept(path, make):
    """What `make` returns, by way of a JSON file."""
    if not path.exists():
        content = json.dumps(make())
        with replacing(path) as scratch:
            scratch.write_text(content)
    return json.loads(path.read_text())
