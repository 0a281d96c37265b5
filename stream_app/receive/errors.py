"""Why a request is not taken. Each has the HTTP status that tells a sender whether to try again."""

from http import HTTPStatus


class Refusal(Exception):
    status: HTTPStatus


class Malformed(Refusal):
    status = HTTPStatus.BAD_REQUEST


class Unauthorized(Refusal):
    status = HTTPStatus.UNAUTHORIZED


class TooLarge(Refusal):
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class Unsupported(Refusal):
    status = HTTPStatus.UNSUPPORTED_MEDIA_TYPE


class TryAgain(Refusal):
    """Never 429, as Prometheus by default drops what it sent when it gets that."""

    status = HTTPStatus.SERVICE_UNAVAILABLE
