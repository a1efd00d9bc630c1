"""A request log gives the same requests however it was saved, or a message that names the cause."""

import gzip
import json

import pytest

from benchproof.errors import InputError
from benchproof.measure.prompts.traces import rows
from benchproof.measure.prompts.traces.log import read_log
from benchproof.measure.prompts.traces.shape import shape_of, trace_lines
from benchproof.measure.prompts.traces.trace import Trace
from benchproof.record.types import Cell, Lengths
from benchproof.spec.workload import TraceMap, Workload

UNIX_S = 1_796_000_001
# Each log below has these requests: when it arrives, its prompt's tokens and its reply's.
REQUESTS = [(0, 1095, 13), (2.5, 592, 9), (6.25, 2000, 18)]
ISO = ["2026-12-01T09:00:01Z", "2026-12-01T09:00:03.5Z", "2026-12-01T10:00:07.250+01:00"]
AZURE = "TIMESTAMP,ContextTokens,GeneratedTokens"


def jsonl(objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


def table(times, header=AZURE, delimiter=","):
    lines = (delimiter.join(map(str, (time, *one[1:]))) for time, one in zip(times, REQUESTS, strict=True))
    return "\n".join((header.replace(",", delimiter), *lines, ""))


def keyed(names, first=0, per_second=1):
    return [dict(zip(names.split(), ((first + at) * per_second, *rest), strict=True)) for at, *rest in REQUESTS]


def trace_of(workspace, content, trace_map=None, **keys):
    workspace.write("log", content if isinstance(content, bytes) else content.encode())
    given = TraceMap(**trace_map or {})
    return Trace(read_log(workspace.root, "log", given, ()), "w", Workload(trace="log", trace_map=given, **keys))


def replayed(trace, rate=None):
    cell = Cell(variant="v", workload="w", rate=rate)
    size = trace.size(cell)
    pairs = zip(trace.arrivals_s(cell, size), trace.requests(size), strict=True)
    return [(round(at, 4), sum(tokens for tokens, _ in one.blocks), one.output_tokens) for at, one in pairs]


MOONCAKE, GATEWAY = "timestamp input_length output_length", "timestamp prompt_tokens completion_tokens"
SPACED = ["2026-12-01 09:00:01.0000000", "2026-12-01 09:00:03.5000000", "2026-12-01 09:00:07.2500000"]
NESTED = [
    {
        "ts": "written later",
        "start_time": at,
        "response": {"usage": {"prompt_tokens": one[1], "completion_tokens": one[2]}},
    }
    for at, one in zip(ISO, REQUESTS, strict=True)
]
LOGS = {
    "Azure": table(SPACED),
    "BurstGPT": "Timestamp,Model,Request tokens,Response tokens,Log Type\n"
    "5,GPT-4,1095,13,API log\n6,GPT-4,0,0,API log\n7.5,GPT-4,592,9,API log\n11.25,GPT-4,2000,18,API log\n",
    "Mooncake": jsonl(keyed(MOONCAKE, 27, 1000)),
    **{f"Unix time / {n}": jsonl(keyed(MOONCAKE, UNIX_S, n)) for n in (1, 10**3, 10**6, 10**9)},
    "a unit in the name": jsonl(keyed("arrival_time_us isl osl", 3, 10**6)),
    "time zones": table(ISO),
    "out of order": jsonl(keyed(GATEWAY, UNIX_S)[::-1]),
    "an array": json.dumps(keyed(GATEWAY, UNIX_S), indent=2),
    "nested": jsonl(NESTED),
    "numbers as text": jsonl({k: f" {v:.2f}" for k, v in one.items()} for one in keyed(GATEWAY, UNIX_S)),
    "a failed request": jsonl([*keyed(GATEWAY, UNIX_S), {"timestamp": UNIX_S - 9, "prompt_tokens": None}]),
    "gzip": gzip.compress(table(SPACED).encode()),
    "UTF-16 and CRLF": table(SPACED, delimiter="\t").replace("\n", "\r\n").encode("utf-16"),
    "a title and blank rows": "Requests of Tuesday,,\n,,\n" + table(SPACED).replace("\n", "\n\n"),
    "two files joined": table(SPACED).replace("13\n", f"13\n\ufeff{AZURE}\n"),
    "decimal commas": table(["1796000001", "1796000003,5", "1796000007,25"], delimiter=";").replace("2000", "2.000"),
    "exponents": table(SPACED).replace("1095", "1.095E+03").replace("2000", "2.000E+03"),
    "a comment and a fence": f"# Tuesday\n```json\n{jsonl(keyed(GATEWAY, UNIX_S))}```\n",
    "thousands": table(SPACED).replace("1095", '"1,095"').replace("2000", '"2,000"'),
    "a spreadsheet's dates": table(["12/1/2026 9:00:01 PM", "12/1/2026 9:00:03.5 PM", "12/1/2026 9:00:07.25 PM"]),
    "past midnight": table(["30.11.2026 23:59:58", "01.12.2026 00:00:00.5", "01.12.2026 00:00:04.25"]),
}


@pytest.mark.parametrize("log", LOGS)
def test_a_log_gives_its_own_pace_and_lengths(workspace, log):
    assert replayed(trace_of(workspace, LOGS[log])) == REQUESTS


@pytest.mark.parametrize("log", ["two files joined", "nested", "an array"])
def test_it_does_not_matter_where_a_batch_ends(workspace, monkeypatch, log):
    monkeypatch.setattr(rows, "_BATCH_ROWS", 2)
    monkeypatch.setattr(rows, "_PIECE_CHARS", 80)
    assert replayed(trace_of(workspace, LOGS[log])) == REQUESTS


def test_a_map_names_any_other_columns(workspace):
    lines = jsonl({"at": at, "size": {"in": prompt, "out": reply}} for at, prompt, reply in REQUESTS)
    columns = {"time": "at", "time_unit": "s", "input_tokens": "size.in", "output_tokens": "size.out"}
    assert replayed(trace_of(workspace, lines, columns)) == REQUESTS


@pytest.mark.parametrize(
    "log",
    [
        jsonl(keyed(GATEWAY)),
        jsonl(keyed(GATEWAY, per_second=1000)),
        jsonl(keyed(MOONCAKE, per_second=0.1)),
        jsonl(keyed("time_ms isl osl", UNIX_S)),
        jsonl({"timestamp": at, "prompt": "p"} for at in (0, 10, 25)),
    ],
)
def test_a_unit_that_nothing_shows_is_asked_for_unless_a_rate_sets_the_pace(workspace, log):
    trace = trace_of(workspace, log)
    with pytest.raises(InputError, match=r"nothing shows the unit .* `trace_map: \{time_unit: s\}`"):
        replayed(trace)
    assert [at for at, *_ in replayed(trace, rate=0.4)] == [0, 2, 5]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("", "log: the file has no requests."),
        (f"{AZURE}\n", "log: the file has no requests."),
        (b"PK\x03\x04", "must be CSV or JSON Lines"),
        (table(SPACED).replace("592", "many"), "log:3: `ContextTokens` must be a whole number"),
        (table(SPACED).replace("592", "-592"), "log:3: `ContextTokens` must be a whole number"),
        (table(SPACED).replace("592", "5.5"), "log:3: `ContextTokens` must be a whole number"),
        (table(SPACED).replace("2000", "2,000"), "log:4: it has 4 values, and the header has 3."),
        (table(SPACED).replace(",2000,18\n", ",20"), "log:4: it has 2 values, and the header has 3."),
        (table(SPACED).replace("592", '"592'), "not valid CSV"),
        (table(SPACED) + "Total,3687,40\n", "log:5: `TIMESTAMP` must be a time such as"),
        (table(["2026-12-01"] * 3), "log:2: `TIMESTAMP` must be a time such as"),
        (table([SPACED[0], *ISO[1:]]), "log:3: some values of `TIMESTAMP` have a time zone"),
        (table(["1/2/2026 23:59", "1/3/2026 0:01", "1/3/2026 0:02"]), "could have its day or its month first"),
        (table([0, UNIX_S, UNIX_S + 1]), "are not Unix times in one unit"),
        (table([UNIX_S, UNIX_S + 1, 1000 * UNIX_S]), "are not Unix times in one unit"),
        (table([UNIX_S, "NaN", UNIX_S]), "log:3: `TIMESTAMP` must be a number"),
        (table(["1.041", "1.351", "2.462"], delimiter=";"), "log:2: `TIMESTAMP` could be 1.041 or 1041"),
        (table([UNIX_S, UNIX_S + 1, UNIX_S + 200_000]), "it lasts 2.3 days"),
        (table(SPACED, "when,isl,osl"), "among `when`, `isl` and `osl`. Give the workload `trace_map: {time: NAME}`"),
        (table(SPACED, "time,a,osl"), "`trace_map: {input_tokens: NAME}` or `trace_map: {body: NAME}`"),
        (table(SPACED, "time,isl,b"), "`trace_map: {output_tokens: NAME}`"),
        (table(SPACED, "time,isl,prompt_tokens"), "`isl` and `prompt_tokens` could each be the `input_tokens`"),
        (table(SPACED, "time,isl,isl"), "log:1: the column 'isl' is there twice"),
        (jsonl(keyed(MOONCAKE))[:-9], "log:3:"),
        (jsonl([*keyed(MOONCAKE), 7]), "log:4: expected an object"),
        (jsonl([keyed(MOONCAKE)[0] | {"hash_ids": ["a"]}]), "log:1: `hash_ids` must be a list of whole numbers"),
        (jsonl([{"time": ISO[0], "prompt": "p", "top_p": "high"}]), "log:1: `top_p` must be a number"),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(workspace, log, words):
    with pytest.raises(InputError) as error:
        replayed(trace_of(workspace, log))
    assert words in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("columns", "words"),
    [({"session": "sesion"}, "no column 'sesion'"), ({"named_parts": ["acme"]}, "`named_parts` needs a column")],
)
def test_a_map_that_does_not_fit_the_log_is_refused(workspace, columns, words):
    with pytest.raises(InputError, match=words):
        trace_of(workspace, table(SPACED), columns)


def test_a_tenant_is_one_part_however_it_is_spelt(workspace):
    log = jsonl({"time_s": 0, "isl": 1, "osl": 1, "tenant": name} for name in ("Caf\u00e9", "cafe\u0301 ", "b", None))
    shape = shape_of(trace_of(workspace, log, {"named_parts": ["B"]}))
    assert shape.parts == {"tenant 1": 2, "B": 1, "the rest": 1}


def test_requests_that_share_a_rounded_second_are_spread_over_it(workspace):
    log = "Timestamp,Request tokens,Response tokens\n" + "".join(f"{at},5,5\n" for at in (3, 3, 3, 3, 4, 9, 9))
    assert [at for at, *_ in replayed(trace_of(workspace, log))] == [0, 0.25, 0.5, 0.75, 1, 6, 6.5]


BODY = {"model": "theirs", "messages": [{"role": "user", "content": "Hello, you"}], "max_tokens": 7, "top_p": 0.5}


@pytest.mark.parametrize(
    "log",
    [
        jsonl([{"time": ISO[0], "stream": False} | BODY]),
        jsonl([{"time": ISO[0], "request": BODY, "prompt_tokens": 3}]),
        jsonl([{"time": ISO[0], "body": json.dumps(BODY | {"max_tokens": 4096}), "usage": {"completion_tokens": 7}}]),
        'time,messages,max_tokens,top_p\n{},"{}",7,0.5\n'.format(
            ISO[0], json.dumps(BODY["messages"]).replace('"', '""')
        ),
    ],
)
def test_a_body_is_read_whole_but_for_its_model(workspace, log):
    (request,) = trace_of(workspace, log).requests(1)
    assert (request.body.prompt, request.body.fields, request.output_tokens) == (BODY["messages"], {"top_p": 0.5}, 7)


@pytest.mark.parametrize("last", [{"messages": BODY["messages"]}, {"prompt": "Why?"}])
def test_bodies_keep_their_own_fields_whether_or_not_all_are_chats(workspace, last):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?", "name": "a"}]
    own = [{"max_tokens": 7, "top_p": 0.5}, {"Max_Tokens": "8", "top_p": 0.5, "stop": None}, {"seed": 1, "user": "u"}]
    lines = [{"messages": chat} | fields for fields in own * 2] + [last]
    trace = trace_of(workspace, jsonl({"time_s": at} | line for at, line in enumerate(lines)))
    read = [(one.body.prompt, one.body.fields, one.output_tokens) for one in trace.requests(6)]
    assert read == [(chat, {"top_p": 0.5}, 7), (chat, {"top_p": 0.5}, 8), (chat, {"seed": 1}, None)] * 2
    assert (trace.log.prompts[0], trace.log.body_keys) == (13, {"messages", "top_p", "seed"})


@pytest.mark.parametrize(
    ("mistake", "message"),
    [({"max_tokens": 0}, "`max_tokens` must be"), ({"messages": [{"content": "Why?"}]}, "`messages` must be")],
)
def test_a_mistake_among_chats_is_given_with_its_line(workspace, mistake, message):
    lines = ({"time_s": at, "messages": BODY["messages"]} | own for at, own in enumerate([{}, mistake, {}]))
    with pytest.raises(InputError, match=f"log:2: {message}"):
        trace_of(workspace, jsonl(lines))


def test_the_shape_has_the_span_the_rates_and_the_lengths(workspace):
    """One request a second for 100 s, and a burst of 30 more within one second."""
    times = [*range(101), *(50 + (n + 1) / 32 for n in range(30))]
    log = jsonl({"time_s": at, "isl": 10 + n, "osl": 5, "tenant": n % 11} for n, at in enumerate(times))
    trace = trace_of(workspace, log, {"named_parts": ["10"]})
    shape = shape_of(trace)
    assert (shape.requests, shape.span_s, shape.mean_req_s) == (131, 100, 1.3)
    assert (shape.peak_req_s, shape.peak_window_s) == (4, 10)
    assert shape.prompts == Lengths(median=75, p99=139, most=140)
    assert shape.parts == {f"tenant {n}": 12 for n in range(1, 9)} | {"10": 11, "the rest": 24}
    assert [*trace_lines(trace, shape)][:2] == [
        "log: 131 requests over 100 s",
        "rate: 1.30 req/s on average, and 4.00 in the busiest 10 s",
    ]
    start = shape_of(trace_of(workspace, log, duration_s=10))
    assert (start.requests, start.logged, start.mean_req_s) == (11, 131, 1)
