"""The settings for reading history from a Prometheus that needs authentication."""

from pathlib import Path

from pydantic import BaseModel, Field, SecretStr


class PrometheusAccess(BaseModel):
    prometheus_username: str | None = Field(None, description="The user for Prometheus' basic authentication.")
    prometheus_password: SecretStr | None = Field(None, description="That user's password.")
    prometheus_token: SecretStr | None = Field(None, description="A bearer token, in place of a user and password.")
    prometheus_tenant: str | None = Field(None, description="Sent as X-Scope-OrgID, which Mimir and Cortex ask for.")
    prometheus_ca_file: Path | None = Field(None, description="PEM authorities to trust in place of the system's.")
