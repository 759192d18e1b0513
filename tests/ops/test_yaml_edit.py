import functools
import json
import operator

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from yaoki.ops.yaml_edit import YamlText

SCALARS = st.sampled_from(
    [None, 1, True, "", "1", "a: b", "- x # y", "two\nlines", "夜, [z]", "0 *"]
)
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


def ways(value, keys=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield [*keys, key]
            yield from ways(value[key], [*keys, key])


@settings(max_examples=120)
@given(VALUES, st.sampled_from([True, False, None]), LINE_ENDS, st.data())
def test_an_edit_changes_that_one_value_in_any_style_and_under_any_alias(value, flow, end, data):
    shared = {"value": value}
    document = {"list": [shared, value], "again": shared}
    file = YamlText(yaml.safe_dump(document, default_flow_style=flow, line_break=end))
    expected = json.loads(json.dumps(document))
    *outer, key = keys = data.draw(st.sampled_from(list(ways(expected))))
    parent = functools.reduce(operator.getitem, outer, expected)
    match data.draw(st.sampled_from(["set", "remove", "append"])):
        case "set":
            file.set(keys, "[new]")
            parent[key] = ["new"]
        case "remove":
            file.remove(keys)
            del parent[key]
        case "append":
            file.append(["list"], "- a: 1\n  b: 2\n")
            expected["list"].append({"a": 1, "b": 2})
    assert yaml.safe_load(file.text) == expected
