import re

import yaml

from learnfit_workers.settings import Settings
from tests.service.processes import PROJECT_ROOT

COMPOSE_TEXT = (PROJECT_ROOT / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]


def test_only_the_api_is_published_and_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${API_ADDRESS:-127.0.0.1}:8000:8000"]}


def test_no_secret_has_a_default():
    references = re.findall(r"\$\{(\w*(?:PASSWORD|TOKEN))(..)", COMPOSE_TEXT)
    assert set(references) == {
        ("POSTGRES_PASSWORD", ":?"),
        ("REDIS_PASSWORD", ":?"),
        ("LEARNFIT_TOKEN", ":?"),
    }


def test_every_setting_is_passed_to_the_api():
    settings = {f"LEARNFIT_{name.upper()}" for name in Settings.model_fields if name != "planner"}
    assert set(SERVICES["api"]["environment"]) == settings
