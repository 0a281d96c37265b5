"""Who may use the console, and how much it keeps."""

from pydantic import BaseModel, Field, IPvAnyNetwork, SecretStr, field_validator

LEAST_TOKEN = 16  # characters: too many to guess over a network, so that no attempt need be counted


class ConsoleSettings(BaseModel):
    console_token: SecretStr | None = Field(
        None, description=f"Lets in whoever sends it as a bearer token. At least {LEAST_TOKEN} characters."
    )
    console_user_header: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9-]+$",
        description="The header in which a login proxy names its user, such as X-Forwarded-User.",
    )
    console_proxies: list[IPvAnyNetwork] = Field(
        ["127.0.0.0/8", "::1"],
        validate_default=True,
        description="The addresses or networks from which that header is believed.",
    )
    console_hosts: list[str] = Field(
        [], description="The console's host names, beside that of console_url, localhost and any IP address."
    )
    console_journal_megabytes: int = Field(
        2000, ge=1, description="The most that the console keeps of recent verdicts, in temporary files."
    )

    @field_validator("console_token")
    @classmethod
    def _token_is_fit(cls, token: SecretStr | None) -> SecretStr | None:
        if token is not None:
            text = token.get_secret_value()
            if len(text) < LEAST_TOKEN or not all("!" <= each <= "~" for each in text):
                raise ValueError(f"it needs {LEAST_TOKEN} or more ASCII characters and no space: openssl rand -hex 16")
        return token
