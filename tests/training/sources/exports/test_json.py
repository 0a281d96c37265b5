"""Prometheus and CloudWatch, and the limits on JSON."""

import json

import numpy as np
import pytest

from detectors.core.errors import OutvoteError
from tests.training.sources.reading import at, content, values
from training.sources.exports import base

A, B = "2025-04-05T06:00:00+00:00", "2025-04-05T06:05:00+00:00"
SECONDS = at(A) // 1000
METRIC = {"__name__": "lag", "topic": 'a"}b', "empty": ""}
NAME = 'lag{topic="a\\"}b"}'
MATRIX = [{"metric": METRIC, "values": [[SECONDS, "1.5"], [SECONDS + 0.25, "NaN"], [SECONDS + 1, "+Inf"]]}]


def answer(result, kind="matrix", **more):
    return {"status": "success", "data": {"resultType": kind, "result": result}, **more}


def vector(sample):
    return json.dumps(answer([{"metric": METRIC, "value": sample}], "vector"), indent=1)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(answer(MATRIX)),
        json.dumps(answer(MATRIX, warnings=["PromQL info: a remark"]), indent=2, sort_keys=True),
        json.dumps(answer(MATRIX)["data"]),
        json.dumps(MATRIX),
        "".join(map(vector, MATRIX[0]["values"])),
        json.dumps(
            {"metric": METRIC, "values": [1.5, None, "Infinity"], "timestamps": [at(A), at(A) + 250, at(A) + 1000]}
        ),
    ],
    ids=["matrix", "sorted", "data alone", "promtool", "vectors", "VictoriaMetrics"],
)
def test_forms_of_a_prometheus_result(read, text):
    np.testing.assert_equal(content(read(text)), {NAME: [(at(A), 1.5), (at(A) + 250, np.nan), (at(A) + 1000, np.inf)]})


def test_a_result_with_no_name(read, caplog):
    text = json.dumps(answer([{"metric": {"job": "api"}, "values": [[SECONDS, "1"]]}]))
    assert read(text, series_name="job:errors").names == ['job:errors{job="api"}']
    assert read(text).names == ['value{job="api"}'] and "--series-name" in caplog.text
    assert values(read(json.dumps(answer([SECONDS, "4"], "scalar")), "total.json")) == {"total": [4]}


def test_rows_that_only_resemble_a_result_are_a_table(read):
    row = {"status": "error", "errorType": "timeout", "series": "a", "time": A, "value": 1}
    assert read(json.dumps(row)).names == ["a"]


def metric_data(*results):
    return json.dumps({"MetricDataResults": results, "Messages": []})


def result(id_, label, samples, status="Complete"):
    return {
        "Id": id_,
        "Label": label,
        "Timestamps": list(samples),
        "Values": list(samples.values()),
        "StatusCode": status,
    }


def test_cloudwatchs_pages_are_joined_and_shared_labels_told_apart(read, caplog):
    text = metric_data(
        result("a", "Latency", {B: 2.0}, "PartialData"),
        result("b", "Errors", {B: 3.0, A: 4.0}),
        result("c", "Errors", {A: 5.0}),
        result("a", "Latency", {SECONDS: 1.0}),
    )
    assert content(read(text)) == {
        "Latency": [(at(A), 1), (at(B), 2)],
        'Errors{id="b"}': [(at(A), 4), (at(B), 3)],
        'Errors{id="c"}': [(at(A), 5)],
    }
    assert "missing" not in caplog.text
    read(metric_data(result("a", "Latency", {B: 2.0}, "PartialData")))
    assert "PartialData for Latency, so points are missing" in caplog.text


def test_cloudwatchs_statistics_are_a_series_each(read):
    points = [
        {"Timestamp": B, "Sum": 2.0, "Unit": "Count", "ExtendedStatistics": {"p99": 3.0}},
        {"Timestamp": "2025-04-05T08:00:00+02:00", "Sum": 1, "Unit": "Count"},
    ]
    assert content(read(json.dumps({"Label": "Hits", "Datapoints": points}))) == {
        'Hits{statistic="Sum"}': [(at(A), 1), (at(B), 2)],
        'Hits{statistic="p99"}': [(at(B), 3)],
    }


def test_cloudwatchs_csv(read):
    head = "Id,m1,m2\nStatusCode,Complete,Complete\nMessages,,\nFull label,AWS/SQS In,AWS/SQS Out\nLabel,In,Out\n"
    assert content(read(head + "2025/04/05 06:00:00,1,2\n")) == {"In": [(at(A), 1)], "Out": [(at(A), 2)]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"status":"error","errorType":"bad_data","error":"unclosed ("}', r"error, not a result: unclosed \("),
        (json.dumps(answer([])), "no samples"),
        (json.dumps(answer([{"stream": {}, "values": []}], "streams")), "text"),
        (json.dumps(answer(MATRIX, isPartial=True)), "partial answer.*--skip-bad-rows"),
        (json.dumps(answer(MATRIX))[:-9], "cut short"),
        (json.dumps(answer(MATRIX)).replace("lag", "\\ud800"), "damaged"),
        (vector([SECONDS, "many"]), "not a number"),
        (vector([1e300, "1"]), "time that is not seconds"),
        (metric_data(result("a", "Latency", {}, "Forbidden")), "answered Forbidden for Latency"),
        (metric_data(result("a", "Latency", {})), "no data points"),
        (metric_data(*[result("a", "Latency", {A: 1.0})] * 2), "several results named Latency"),
        ('{"Label": "Hits", "Datapoints": []}', "no data points"),
        ('{"resultType": "matrix", "result": ' + "[" * 100_000, "nested more than 32 deep"),
        ('{"time": 1743832800, "value": ' + "[" * 100_000 + "]" * 100_000 + "}", "is not a number"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_read_names_the_cause(read, text, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(text)


def test_brackets_in_text_are_no_nesting(read):
    assert len(read(json.dumps([{"metric": {"path": '\\"' + "[" * 50 + "\\"}, "value": [SECONDS, "1"]}]))) == 1


def test_json_past_the_limit_of_size_is_refused(read, monkeypatch):
    monkeypatch.setattr(base, "LARGEST_JSON", 100)
    with pytest.raises(OutvoteError, match="export it in shorter ranges"):
        read(json.dumps(answer(MATRIX)))
