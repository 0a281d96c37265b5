"""The two pools of a series: its group, such as a host, and its cohort, which is the same metric in all groups."""

from collections.abc import Mapping

from detectors.core.names import series_name, split_name
from detectors.core.rules import Policy

METRIC = "__name__"
NAMED_GROUP = "group"
GROUP_LABELS = (
    *("instance", "host", "hostname"),
    *("host.name", "host_name", "host.id", "host_id", "service.instance.id", "service_instance_id"),
    *("pod", "k8s.pod.name", "k8s_pod_name", "service", "service.name", "service_name", "job"),
)


def group_labels(labels: Mapping[str, str], policy: Policy) -> dict[str, str]:
    """The labels that name a series' group. A series with none is a group of its own.

    >>> group_labels({"job": "node", "instance": "web1:9100", "cpu": "0"}, Policy())
    {'instance': 'web1:9100'}
    """
    if policy.group:
        return {NAMED_GROUP: policy.group}
    keys = [key for key in policy.group_by or GROUP_LABELS if key in labels]
    return {key: labels[key] for key in (keys if policy.group_by else keys[:1])}


def group_name(pool: str) -> str | None:
    """
    >>> group_name('{group="plant"}'), group_name('{host="web1"}')
    ('plant', None)
    """
    metric, labels = split_name(pool)
    return labels[NAMED_GROUP] if not metric and list(labels) == [NAMED_GROUP] else None


def pool_names(series: str, metric: str, group: Mapping[str, str]) -> tuple[str, str]:
    """Of the group and the cohort. The series that are groups of their own share one cohort.

    >>> pool_names('cpu{host="web1"}', "cpu", {"host": "web1"})
    ('{host="web1"}', 'cpu{*}')
    """
    return (series_name("", group), f"{metric}{{*}}") if group else (series, "*{*}")
