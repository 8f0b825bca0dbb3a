"""Find the pages of the manual, extract their code blocks, and run them."""

import io
import re
import subprocess
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.service.processes import BASE_ENVIRONMENT, LEARNFIT_EXECUTABLE, PROJECT_ROOT

PAGE_PATHS = [
    PROJECT_ROOT / "README.md",
    *sorted([*PROJECT_ROOT.glob("docs/*.md"), *PROJECT_ROOT.glob("examples/**/*.md")]),
]


@dataclass(frozen=True)
class ExampleRun:
    """A Python block, its standard output, and the page's global variables after it ran."""

    source: str
    stdout: str
    variables: SimpleNamespace


@dataclass(frozen=True)
class PageRun:
    path: Path
    working_directory: Path
    examples: list[ExampleRun]

    def find_example(self, substring):
        """Return the one example whose source contains `substring`."""
        matches = [example for example in self.examples if substring in example.source]
        assert len(matches) == 1, f"{len(matches)} Python blocks of {self.path.name} contain {substring!r}."
        return matches[0]


def get_page_id(page_path):
    return page_path.relative_to(PROJECT_ROOT).as_posix()


def get_claims_module_name(page_path):
    """Return the name of the module in claims/ that tests the Python examples of `page_path`."""
    name = get_page_id(page_path).removeprefix("docs/").removesuffix(".md")
    return f"test_{re.sub(r'\W', '_', name).lower()}"


def extract_code_blocks(page_path, language):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page_path.read_text(), re.MULTILINE | re.DOTALL)
    return [source for block_language, source in blocks if block_language == language]


def run_python_examples(page_path, working_directory):
    """Run the page's Python blocks in order and in one namespace, as a reader would in one session."""
    text = page_path.read_text()
    namespace = {"__name__": "__main__"}
    examples = []
    for source in extract_code_blocks(page_path, "python"):
        # Leading newlines make a traceback show the page's own line numbers.
        padding = "\n" * text.count("\n", 0, text.index(source))
        with chdir(working_directory), redirect_stdout(io.StringIO()) as stdout:
            exec(compile(padding + source, page_path, "exec"), namespace)
        examples.append(ExampleRun(source, stdout.getvalue(), SimpleNamespace(**namespace)))
    return PageRun(page_path, working_directory, examples)


def run_shell_script(script, **variables):
    """Run `script` in bash with `learnfit` on the path and the environment `variables`. Return its stdout."""
    search_path = f"{Path(LEARNFIT_EXECUTABLE).parent}:{BASE_ENVIRONMENT['PATH']}"
    environment = BASE_ENVIRONMENT | {"PATH": search_path} | variables
    process = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert process.returncode == 0, f"{script}\n{process.stdout}{process.stderr}"
    return process.stdout
