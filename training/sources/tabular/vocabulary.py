"""The usual names of columns, as `plain` normalises them. Earlier names take precedence."""

import re

TIME_NAMES = (
    *("timestamp", "datetime", "date_time", "time_stamp", "ts", "ds", "date", "time", "event_time", "epoch"),
    *("unix_time", "yyyymmdd", "yyyymm", "period", "day", "week", "month", "year", "datum", "zeit"),
)
VALUE_NAMES = ("value", "val", "y", "values", "metric_value")
SERIES_NAMES = ("series", "series_name", "series_id", "unique_id", "metric", "metric_name", "name", "kpi_id")
# Columns that say where a series comes from. Any other of text, or ending in `_id`, does if it tells points apart.
DIMENSION_NAMES = (
    *("measurement", "field", "host", "hostname", "instance", "job", "service", "namespace", "pod", "region"),
    *("sensor", "sensor_id", "device", "device_id", "store", "store_id", "item", "item_id", "part", "part_id", "sku"),
)
LABEL_NAMES = (
    *("label", "labels", "is_anomaly", "anomaly", "anomalous", "is_outlier", "outlier", "is_incident", "incident"),
    *("ground_truth", "anomalies", "is_anomalous", "isanomaly"),
)
LABEL_SETS = ("labels", "tags")  # as JSON objects, they belong to the series' name
# Never measurements, even where their first cells are numbers or empty.
ASIDE_NAMES = ("", "unnamed_0", "index", "index_level_0", "id", "note", "notes", "comment", "comments", "description")


def plain(name: str) -> str:
    """
    >>> plain(" Time Stamp "), plain("Time (UTC)"), plain("@timestamp"), plain("__name__")
    ('time_stamp', 'time', 'timestamp', 'name')
    """
    return re.sub(r"[\W_]+", "_", re.sub(r"\s*[(\[][^(\[]*[)\]]\s*$", "", name).casefold()).strip("_")
