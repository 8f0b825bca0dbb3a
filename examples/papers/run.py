"""Run the analyses of the two papers, and print the tables of docs/papers.md.

python -m examples.papers.run --data DIR --out DIR [NAME ...]
"""

import argparse
import sys
from contextlib import chdir
from pathlib import Path

import yaml

from examples.papers.figures import print_figures
from learnfit_api.commands.run import run_spec_file
from learnfit_schemas.errors import LearnfitError

PAPERS_DIRECTORY = Path(__file__).resolve().parent
# The spec of each analysis. Its name is also its subdirectory of the output directory.
SPEC_PATHS = {
    f"{path.parent.name}/{path.stem}": path for path in sorted(PAPERS_DIRECTORY.glob("*/*.yaml"))
} | {
    "simulated/noise": PAPERS_DIRECTORY.parent / "discovery" / "noise-and-trials.yaml",
    "simulated/recovery_bandit": PAPERS_DIRECTORY.parent / "recovery" / "paper_bandit.yaml",
    "simulated/recovery_two_step": PAPERS_DIRECTORY.parent / "recovery" / "paper_two_step.yaml",
}


def list_input_paths(name: str) -> list[Path]:
    """Return the relative paths of the files that the analysis `name` reads."""
    spec = yaml.safe_load(SPEC_PATHS[name].read_bytes())
    return [Path(spec[field]["path"]) for field in ("data", "from_fit") if field in spec]


def list_dependencies(name: str) -> list[str]:
    """Return the analyses whose tables the analysis `name` reads."""
    directories = [path.parent.as_posix() for path in list_input_paths(name)]
    return [directory for directory in directories if directory in SPEC_PATHS]


def has_external_input(name: str) -> bool:
    """Return whether the analysis `name` reads a file from the directory `--data`."""
    return len(list_input_paths(name)) > len(list_dependencies(name))


def resolve_run_order(names: list[str]) -> list[str]:
    """Return `names` with their transitive dependencies, each once and after its dependencies."""
    ordered_names = []
    for name in names:
        ordered_names += [*resolve_run_order(list_dependencies(name)), name]
    return list(dict.fromkeys(ordered_names))


def find_missing_files(names: list[str], data_directory: Path | None) -> list[str]:
    """Return the external inputs of the analyses `names` that are not in `data_directory`."""
    paths = {path for name in names if has_external_input(name) for path in list_input_paths(name)}
    return sorted(str(path) for path in paths if not (data_directory and (data_directory / path).is_file()))


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "prefixes", nargs="*", metavar="NAME", help="a prefix of analysis names, such as goals; default: all"
    )
    parser.add_argument("--data", type=Path, help="the directory of the datasets for ratings and rule_swap")
    parser.add_argument("--out", type=Path, required=True, help="gets a subdirectory for each analysis")
    parser.add_argument("--keep", action="store_true", help="skip each analysis that has a result in --out")
    parser.add_argument("--workers", type=int, help="the number of processes, as for learnfit run")
    return parser


def main(argv: list[str] | None = None) -> None:
    parser = create_parser()
    arguments = parser.parse_args(argv)
    output_directory = arguments.out.resolve()

    for prefix in arguments.prefixes:
        if not any(name.startswith(prefix) for name in SPEC_PATHS):
            parser.error(f"No analysis name starts with {prefix!r}. The names are: {', '.join(SPEC_PATHS)}.")
    names = list(SPEC_PATHS)
    if arguments.prefixes:
        names = [name for name in names if name.startswith(tuple(arguments.prefixes))]
    names = resolve_run_order(names)
    if arguments.keep:
        names = [name for name in names if not (output_directory / name / "result.json").exists()]
    if missing_files := find_missing_files(names, arguments.data):
        parser.error(
            f"--data must be a directory that holds {', '.join(missing_files)}. "
            "docs/papers.md describes these files."
        )

    output_directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        print(name, flush=True)
        # The paths in a spec are relative to the working directory.
        with chdir(arguments.data if has_external_input(name) else output_directory):
            try:
                run_spec_file(SPEC_PATHS[name], output_directory / name, arguments.workers, None)
            except LearnfitError as error:
                sys.exit(f"Error in {name}: {error}")
    print_figures(output_directory)


if __name__ == "__main__":
    main()
