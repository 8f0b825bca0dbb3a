"""`learnfit demo`: a small study from end to end, through the HTTP API."""

from learnfit_api.display import print_table, stdout_console
from learnfit_api.server import temporary_server

PARTICIPANT_COUNT = 40
TRIAL_COUNT = 200
GENERATING_MODEL = "bandit:rw"
ALTERNATIVE_MODEL = "bandit:qqw"
COMPARISON_COLUMNS = ["model", "nll", "bic", "log_evidence", "n_best", "frequency", "pxp"]


def run_demo() -> None:
    stdout_console.print("Starting a temporary server.")
    with temporary_server(workers=1) as client:
        client.progress = False
        task = {"name": "bandit", "trials": TRIAL_COUNT}
        simulation = client.simulate(GENERATING_MODEL, task=task, participants=PARTICIPANT_COUNT, seed=1)
        stdout_console.print(
            f"Simulated {PARTICIPANT_COUNT} people who learn by {GENERATING_MODEL}, "
            f"for {TRIAL_COUNT} trials each."
        )

        dataset = client.upload([("study.csv", simulation["trials"].to_csv(index=False).encode())])
        stdout_console.print(f"Uploaded their {dataset.rows:,} trials as a CSV file.")

        stdout_console.print(
            "Fitting two learning rules to each person. The first run after installing also compiles.\n"
        )
        fit = client.fit({"dataset": dataset.id}, [GENERATING_MODEL, ALTERNATIVE_MODEL], seed=1)

        print_table(fit["comparison"].filter(COMPARISON_COLUMNS).to_dict("records"))
        stdout_console.print(f"\n{fit.summary['verdict']}")
        for warning in fit.warnings:
            stdout_console.print(f"\nWarning: {warning.message}")
    stdout_console.print("\nFor your own data: `learnfit run SPEC --out DIR`, or `learnfit serve`.")
