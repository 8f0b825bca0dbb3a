"""The service's settings. Each is an environment variable: `lease_seconds` is LEARNFIT_LEASE_SECONDS."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from learnfit_schemas.errors import InputError
from learnfit_schemas.options import convert_validation_errors

# Operating-system timeouts are milliseconds in a signed 32-bit integer.
MAX_TIMEOUT_SECONDS = 2_000_000


def _split_list(value: Any) -> Any:
    """Split a string at commas and white space, in lower case. Other values are returned unchanged."""
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


StringList = Annotated[list[str], NoDecode, BeforeValidator(_split_list)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LEARNFIT_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    broker_url: SecretStr | None = None
    database_url: SecretStr | None = None
    token: SecretStr | None = None
    allowed_hosts: StringList = []
    cors_origins: StringList = []

    lease_seconds: float = Field(30, ge=0.5)
    max_batch_seconds: float = Field(3600, gt=0, le=MAX_TIMEOUT_SECONDS)
    max_upload_bytes: int = Field(256 * 2**20, gt=0, le=500 * 2**20)
    max_rows: int = Field(10_000_000, gt=0)
    max_spec_bytes: int = Field(16 * 2**20, gt=0)
    max_job_cpu_hours: float = Field(1000, gt=0)
    max_queued_jobs: int = Field(1000, gt=0)

    # The function that builds a plan from a spec. Tests and benchmarks set one whose batches sleep or crash.
    planner: str = "learnfit.planning:make_plan"

    @model_validator(mode="after")
    def _validate_urls(self) -> Self:
        if (self.broker_url is None) != (self.database_url is None):
            raise ValueError(
                "Set both LEARNFIT_BROKER_URL and LEARNFIT_DATABASE_URL for a cluster, or neither."
            )
        for origin in self.cors_origins:
            if "*" in origin or "://" not in origin or origin.count("/") != 2:
                raise ValueError(
                    f"LEARNFIT_CORS_ORIGINS must list exact origins, such as https://lab.example, "
                    f"not {origin!r}."
                )
        return self


def load_settings() -> Settings:
    """Read the environment's settings. Raises an `InputError` that names the first invalid variable."""
    try:
        return Settings()
    except ValidationError as validation_error:
        error = convert_validation_errors(validation_error.errors())[0]
        variable_name = f"LEARNFIT_{error.place.upper()}" if error.place else ""
        raise InputError(error.message, variable_name) from None
