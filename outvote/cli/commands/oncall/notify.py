"""`outvote notify`."""

from typing import Annotated

from typer import Option

from detectors.core.errors import OutvoteError
from outvote.cli.options import ConfigOption
from outvote.output.printing import count, print_table


def notify(
    test: Annotated[bool, Option("--test", help="Send each a made-up page. It wakes whom a real one would.")] = False,
    label: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Only those that a page with this label goes to. May be repeated."),
    ] = None,
    receiver: Annotated[list[str] | None, Option(metavar="NAME", help="Only this one. May be repeated.")] = None,
    config: ConfigOption = None,
) -> None:
    """List the receivers of the `notify` setting, or send them a test page.

    It needs no worker, Kafka or Redis, and exits with status 1 if any receiver did not take the page.
    """
    import asyncio

    from outvote.settings import load_settings
    from stream_app.notify.trial import send_test_page
    from stream_app.receivers import by_name

    settings, labels = load_settings(config), dict(map(_pair, label or ()))
    if not (known := by_name(settings.notify)):
        raise OutvoteError('no receiver is set: add one such as notify = [{apprise = "slack://..."}] to the settings')
    if unknown := set(receiver or ()) - known.keys():
        raise OutvoteError(f"no receiver is named {min(unknown)}: choose from {', '.join(known)}")
    chosen = {
        name: known[name] for name in receiver or known if not labels or known[name].takes(labels, settings.notify)
    }
    if not chosen:
        raise OutvoteError("no receiver takes a page with these labels")
    if not test:
        rows = []
        for name, each in chosen.items():
            conditions = [f"{key}={'|'.join(globs)}" for key, globs in each.match.items()]
            conditions += ["no other's match"] * each.fallback
            rows.append(
                (name, each.kind, "pages, notices" if each.notices else "pages", ", ".join(conditions) or "any")
            )
        print_table(("receiver", "kind", "takes", "labels"), rows)
        return
    failures = asyncio.run(send_test_page(settings, chosen, labels))
    print_table(
        ("receiver", "test page"), ((name, f"failed: {why}" if why else "sent") for name, why in failures.items())
    )
    if failed := sum(map(bool, failures.values())):
        raise OutvoteError(f"{count(failed, 'receiver')} did not take the test page")


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise OutvoteError(f"write --label as NAME=VALUE, not {text!r}")
    return name, value
