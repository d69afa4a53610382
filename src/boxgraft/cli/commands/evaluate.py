from boxgraft.cli import options
from boxgraft.cli.loading import read_data, read_model
from boxgraft.cli.terminal import say_json, show
from boxgraft.defaults import TEST_SPLITS


def evaluate(
    model: options.Model,
    data: options.Data,
    /,
    *,
    json: options.Json = False,
    split: options.TestSplit = None,
    format: options.Format = None,
) -> None:
    """Measure a model on labelled images: AP and recall, overall, base, novel and by class."""
    dataset = read_data(data, split, format, TEST_SPLITS)
    result = read_model(model).evaluate(dataset)
    if json:
        say_json(result.to_dict())
    else:
        show(str(result))
