from datetime import UTC, datetime


def at(text):
    return round(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


def content(points):
    return {each.name: list(zip(each.times.tolist(), each.values.tolist(), strict=True)) for each in points.by_series()}


def values(points):
    return {each.name: each.values.tolist() for each in points.by_series()}
