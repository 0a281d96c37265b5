"""Every wire format, by the name that the `format` setting takes."""

from stream_app.formats import native
from stream_app.formats.readings import Format

FORMATS: dict[str, Format] = {
    "outvote": native.FORMAT,
}
