import json

import pytest

from detectors.core.errors import OutvoteError
from tests.stream_app.formats.writers import decode
from tests.training.sources.reading import at, content, values

A, B = "2025-02-03T04:00:00Z", "2025-02-03T04:01:00.5Z"
RANGE = "2025-02-03T00:00:00Z,2025-02-04T00:00:00Z"
SECTIONS = f"""#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,line
,,0,{RANGE},{A},1.5,bar,pump,7
,,0,{RANGE},{B},2.5,bar,pump,7
,,1,{RANGE},{A},3.5,bar,pump,12

#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,string,string,string,string
#default,_result,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,line
,,2,{RANGE},{A},"fine,
thanks",note,pump,7

#group,false,false,true,true,true,true,false,false
#datatype,string,long,string,string,string,string,boolean,dateTime:RFC3339
#default,_result,,,,,north,,
,result,table,_measurement,_field,kind,site,_value,_time
,,3,valve,open,"a,b",north,true,{A}
"""
EXPECTED = {
    'pump_bar{line="7"}': [(at(A), 1.5), (at(B), 2.5)],
    'pump_bar{line="12"}': [(at(A), 3.5)],
    'valve_open{kind="a,b",site="north"}': [(at(A), 1)],
}
PIVOTED = f"""#group,false,false,false,true,true,false,false,false
#datatype,string,long,dateTime:RFC3339,string,string,double,long,string
#default,_result,,,,,,,
,result,table,_time,_measurement,line,bar,starts,note
,,0,{A},pump,7,1.5,4,fine
,,0,{B},pump,7,2.5,,worn
,,1,{A},pump,12,3.5,,fine
"""
PIVOTED_VALUES = {'pump_bar{line="7"}': [1.5, 2.5], 'pump_starts{line="7"}': [4], 'pump_bar{line="12"}': [3.5]}


def bare(text):
    return "".join(line for line in text.splitlines(keepends=True) if not line.startswith("#"))


@pytest.mark.parametrize(
    "text", [SECTIONS, bare(SECTIONS), SECTIONS.replace("\n", "\r\n"), SECTIONS.replace('b",north', 'b",')]
)
def test_each_section_is_read_under_its_own_header(read, text):
    assert content(read(text)) == EXPECTED


@pytest.mark.parametrize("measurement", ["pump", "prometheus"])
def test_series_are_named_as_in_the_stream(read, measurement):
    ((name, _, _),), _ = decode("influx", f"{measurement},line=7 bar=1.5".encode())
    assert name in read(SECTIONS.replace("pump", measurement)).names


def test_a_pivot_has_a_series_for_each_numeric_field_and_no_point_for_a_null(read):
    assert values(read(PIVOTED)) == PIVOTED_VALUES
    assert read(PIVOTED, value_column=("starts",)).names == ['pump_starts{line="7"}']


def test_a_numeric_tag_of_a_pivot_needs_annotations_or_a_flag(read):
    text = bare(PIVOTED).replace("fine", "").replace("worn", "")
    with pytest.raises(OutvoteError, match=r"line 4: two tables differ only in a tag.*--series-column"):
        read(text)
    assert values(read(text, series_column=("line",))) == PIVOTED_VALUES


def test_tags_outside_the_group_key_still_tell_series_apart(read):
    head = "#group,false,false,false,false,false\n,result,table,_time,host,load\n"
    assert values(read(f"{head},,0,{A},a,1\n,,0,{A},b,2\n")) == {'load{host="a"}': [1], 'load{host="b"}': [2]}


def test_results_are_named_only_where_they_would_collide(read):
    rows = f",result,table,_time,_value,_field\n,mean,0,{A},1,bar\n,max,0,{A},2,"
    assert values(read(rows + "bar")) == {'bar{result="mean"}': [1], 'bar{result="max"}': [2]}
    assert read(rows + "flow").names == ["bar", "flow"]


def test_influxql_as_csv_and_as_json(read):
    expected = {'pump_mean{line="7",site="a b"}': [(at(A), 1.5)], 'tank_level{site="c"}': [(at(A), 9)]}
    time = at(A) * 10**6
    text = f'name,tags,time,mean\npump,"line=7,site=a\\ b",{time},1.5\n\nname,tags,time,site,level\ntank,,{time},c,9\n'
    assert content(read(text)) == expected
    series = [
        {
            "name": "pump",
            "tags": {"line": "7", "site": "a b"},
            "columns": ["time", "mean"],
            "values": [[A, 1.5], [B, None]],
        },
        {"name": "tank", "columns": ["time", "site", "level"], "values": [[A, "c", 9]]},
    ]
    assert content(read(json.dumps({"results": [{"statement_id": 0, "series": series}]}))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SECTIONS + "\n#datatype,string,long\n,error,reference\n,out of memory,576\n", "error: out of memory"),
        ('{"results":[{"statement_id":0,"error":"database not found"}]}', "error: database not found"),
        (",result,table,_value,_field\n,_result,0,1,bar\n", "no _time column"),
        (SECTIONS.replace("3.5", "3.5.1"), r"""line 7, pump_bar\{line="12"\}: '3.5.1'.* is not a number"""),
        (SECTIONS.replace(",bar,pump,12", ""), "line 7: it does not have the header's 10 cells"),
    ],
)
def test_what_cannot_be_read_names_the_cause(read, text, cause):
    with pytest.raises(OutvoteError, match=cause):
        read(text)


def test_a_tag_is_no_quantity_with_a_unit(read):
    rows = f",,0,{A},link,4G,1\n,,1,{A},link,5G,2\n"
    assert values(read(f",result,table,_time,_measurement,net,wait\n{rows}")) == {
        'link_wait{net="4G"}': [1],
        'link_wait{net="5G"}': [2],
    }


@pytest.mark.parametrize(
    ("columns", "cells", "names"),
    [("mean", "1", {"bar", "rpm"}), ("min,max", "1,2", {"bar_min", "bar_max", "rpm_min", "rpm_max"})],
)
def test_fields_stay_apart_when_their_values_are_renamed(read, columns, cells, names):
    assert set(read(f"_time,_field,{columns}\n{A},bar,{cells}\n{A},rpm,{cells}\n").names) == names


def test_a_tag_of_digits_in_influxqls_json_is_a_tag(read):
    series = {"name": "pump", "columns": ["time", "bar", "line"], "values": [[A, 1.5, "7"], [A, 3.5, "12"]]}
    text = json.dumps({"results": [{"statement_id": 0, "series": [series]}]})
    assert values(read(text)) == {'pump_bar{line="7"}': [1.5], 'pump_bar{line="12"}': [3.5]}


@pytest.mark.parametrize(("tags", "lines"), [("", ("7", "12")), ("site=north", ("a", "b"))])
def test_influxqls_rows_that_no_known_tag_tells_apart_are_refused(read, tags, lines):
    rows = "".join(f"pump,{tags},1738555200000000000,1.5,{line}\n" for line in lines)
    with pytest.raises(OutvoteError, match="differ in no known tag, as without GROUP BY"):
        read(f"name,tags,time,bar,line\n{rows}")
