"""Copies of catalogue entries, edited as a user would edit the output of `learnfit models NAME`."""

import yaml

from learnfit import catalogue


def edit_source(name, old_text="", new_text="", /, **fields):
    """Return the YAML document of `name` with the first `old_text` replaced, and then with `fields`."""
    source = catalogue.read_source(name)
    assert old_text in source
    return yaml.safe_load(source.replace(old_text, new_text, 1)) | fields
