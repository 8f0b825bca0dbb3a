"""`learnfit models`: the catalogue."""

from rich.table import Table

from learnfit import catalogue
from learnfit_api.display import stdout_console


def print_definition(name: str) -> None:
    print(catalogue.read_source(name), end="")


def print_catalogue() -> None:
    for section, entries in catalogue.describe_catalogue().items():
        table = Table(section.capitalize(), "", box=None, pad_edge=False)
        table.columns[0].no_wrap = True
        for entry in entries:
            table.add_row(entry["name"], entry["about"])
        stdout_console.print(table, "")
    stdout_console.print(
        "A model takes a rule after a colon and mechanisms after plus signs, as in bandit:qqw+forgetting. "
        "`learnfit models NAME` prints a definition."
    )
