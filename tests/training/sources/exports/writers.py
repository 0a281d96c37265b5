"""The same series as each tool would write them, from their seconds and a row of values for each."""

import io
import json
from datetime import UTC, datetime, timedelta

import xlsxwriter


def moments(seconds, form, hours=0):
    return [(datetime.fromtimestamp(each, UTC) + timedelta(hours=hours)).strftime(form) for each in seconds.tolist()]


def lines(head, times, values, cell="{}"):
    rows = (",".join([time, *map(cell.format, row)]) for time, row in zip(times, values.T.tolist(), strict=True))
    return "\n".join([head, *rows, ""]).encode()


def names(values, form="h{}"):
    return [form.format(number) for number in range(len(values))]


def plain(seconds, values):
    return lines(",".join(["time", *names(values)]), moments(seconds, "%F %T"), values)


def grafana(seconds, values):
    return lines(",".join(["sep=,\nTime", *names(values)]), moments(seconds, "%F %T"), values * 1000, "{:.0f} ms")


def perfmon(seconds, values):
    head = ",".join(['"(PDH-CSV 4.0) (Tokyo Standard Time)(-540)"', *names(values, r'"\\H{}\System\Load"')])
    return lines(head, moments(seconds, '"%m/%d/%Y %T.000"', 9), values, '"{}"')


def dstat(seconds, values):
    details = f'"Host:","h"\n"Cmdline:","dstat -t",,,,"Date:","{moments(seconds[:1], "%d %b %Y %T JST", 9)[0]}"'
    head = f'"Dstat 0.7.4 CSV output"\n{details}\n"system","load"\n' + ",".join(["time", *names(values)])
    return lines(head, moments(seconds, "%d-%m %T", 9), values)


def sadf(seconds, values):
    pairs = zip(moments(seconds, "%F %T UTC"), values.T.tolist(), strict=True)
    rows = (f"h;60;{time};{cpu};{value:.2f}" for time, row in pairs for cpu, value in enumerate(row))
    return "\n".join(["# hostname;interval;timestamp;CPU;%idle", *rows, ""]).encode()


def influx(seconds, values, first=0):
    times = moments(seconds, "%FT%TZ")
    head = [
        "#group,false,false,false,false,true,true,true",
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string",
        "#default,_result,,,,,,",
        ",result,table,_time,_value,_field,_measurement,host",
    ]
    rows = (
        f",,{table},{time},{value},load,system,h{first + table}"
        for table, row in enumerate(values.tolist())
        for time, value in zip(times, row, strict=True)
    )
    return "\r\n".join([*head, *rows, ""]).encode()


def influxql(seconds, values):
    rows = [[time, *row] for time, row in zip(moments(seconds, "%FT%TZ"), values.T.tolist(), strict=True)]
    series = {"name": "load", "columns": ["time", *names(values)], "values": rows}
    return json.dumps({"results": [{"statement_id": 0, "series": [series]}]}).encode()


def prometheus(seconds, values):
    result = [
        {
            "metric": {"__name__": "load", "host": host},
            "values": list(zip(seconds.tolist(), map(str, row), strict=True)),
        }
        for host, row in zip(names(values), values.tolist(), strict=True)
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}).encode()


def cloudwatch(seconds, values):
    times = moments(seconds, "%FT%T+00:00")[::-1]
    results = [
        {"Id": host, "Label": host, "Timestamps": times, "Values": row[::-1], "StatusCode": "Complete"}
        for host, row in zip(names(values), values.tolist(), strict=True)
    ]
    return json.dumps({"MetricDataResults": results, "Messages": []}).encode()


def workbook(seconds, values):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", *names(values)])
        for number, (second, row) in enumerate(zip(seconds.tolist(), values.T.tolist(), strict=True), 1):
            sheet.write_row(number, 0, [datetime.fromtimestamp(second, UTC), *row])
    return data.getvalue()


WRITERS = {
    **{write.__name__: ("csv", write) for write in (plain, grafana, perfmon, dstat, sadf, influx)},
    **{write.__name__: ("json", write) for write in (influxql, prometheus, cloudwatch)},
    "workbook": ("xlsx", workbook),
}
