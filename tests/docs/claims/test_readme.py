from tests.docs.pages import extract_code_blocks
from tests.service.processes import run_command


def test_example_prints_the_generating_model_as_the_winner(page):
    example = page.find_example("learnfit.fit")
    assert example.variables.result.summary["winner"] == "bandit:qqw"
    assert example.stdout.startswith("bandit:qqw ")
    assert example.variables.result["comparison"]["model"].tolist() == ["bandit:rw", "bandit:qqw"]


def test_demo_prints_the_quoted_output(page, tmp_path):
    (quoted_output,) = [block for block in extract_code_blocks(page.path, "text") if "Simulated" in block]

    process = run_command("demo", cwd=tmp_path)

    assert process.returncode == 0, process.stderr
    # Line breaks and padding depend on the width of the terminal.
    assert " ".join(quoted_output.split()) in " ".join(process.stdout.split())
