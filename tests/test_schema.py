"""The JSON Schema that editors get agrees with the program."""

import json
import re

import jsonschema
import pytest
import yaml
from conftest import REPOSITORY

PUBLISHED = REPOSITORY / "docs/experiment.schema.json"


@pytest.fixture
def validator():
    schema = json.loads(PUBLISHED.read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_published_schema_is_the_programs(shell):
    assert shell.run("stoker", "completions", "json-schema").stdout == PUBLISHED.read_text()


def test_every_example_passes(validator):
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]
    texts = [
        own for page in pages for own in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    texts += [path.read_text() for path in REPOSITORY.glob("examples/*/s*.yaml")]
    assert len(texts) > 20
    for text in texts:
        validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "keys",
    [
        "seed: 3",
        "gpus: two",
        "style: args",
        "slurm: {partitions: a}",
        "grid: {lr: {from: 1, until: 2}}",
        "search: {lr: {loguniform: [1, 2]}}",
        "metrics: {loss: {reduce: best}}",
        "experiments: [{retry: 1}]",
    ],
)
def test_what_the_program_refuses_the_editor_marks(validator, shell, keys):
    text = f"command: python train.py\n{keys}"
    shell.write("sweep.yaml", text)
    shell.run("stoker", "plan", "sweep.yaml", code=2)
    assert not validator.is_valid(yaml.safe_load(text))
