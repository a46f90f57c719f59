"""Writes the first inputs of each fuzz target into a folder, from the cases and examples."""

import base64
import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SEPARATOR = b"\x1f"

# What the cases have little of.
MESSAGES = [
    b"[1.5]",
    b"[-0.25,10,1e2]",
    b"<!DOCTYPE a [<!ENTITY % p '<!ENTITY e \"<b c=&#39;&f;&#39;/>\">'>%p;<!ENTITY f '&#38;#60;'>]><a>&e;&f;</a>",
    b"<!DOCTYPE a PUBLIC 'p' 's' [<!ELEMENT a (b|(c,d?)+)*><!ATTLIST a k ID #IMPLIED l (x|y) 'x'>]><a k=' 1 '/>",
    b"<!DOCTYPE a [<!NOTATION n SYSTEM 'n'><!ENTITY u SYSTEM 'u' NDATA n><?p d?><!ELEMENT a (#PCDATA|b)*>]><a/>",
    b"<?xml version='1.0' encoding='Shift_JIS' standalone='yes'?><a>\x82\xa0</a>",
]
EXPRESSIONS = [
    b"//b[matches(lower-case(.), '^(x|[a-c]+) ?y{2,}$', 'im')]\x1f<b>X yY</b>",
    b"//b[contains-word(., 'x y') or ends-with(upper-case(@l), ('X', 'Y'))] and $a != (1, 'x')\x1f<b>z x, y</b>",
    b"/a[xs:dateTime(.) >= xs:dateTime('2024-02-29T00:00:00Z')]\x1f<a>2024-02-29T23:59:59.5+14:00</a>",
    b"/a[in-cidr(., '10.0.0.0/9') or in-cidr(@k, 'fe80::/10')]\x1f<a k='fe80::1'>10.1.2.3</a>",
    b"every $x in //b, $y in (1 to 3)[. ne 2] satisfies if ($x is /a/b[1]) then xs:decimal($x) idiv $y else $x/@l",
    b"let $x := //(b | c)/string() return (reverse($x) ! (. || position()), max($x), sum(//b/xs:decimal(.)) * 0.5)[1]",
    b"for $x in tokenize(replace(/a, '(x) +(y)', '$2,$1'), ',') return round(avg(string-to-codepoints($x)), -1)",
    b"(xs:dateTime(/a) - xs:date('2024-01-01')) div 2 > xs:dayTimeDuration('P1D')\x1f<a>2024-02-29T23:59:59Z</a>",
    b"(//* except //c)[@k castable as xs:integer? and @k = true()] ! map{'k': distinct-values((@k, 1, 'x'))}",
    b"approximately(/a[b/c = 'x'][d], 2)",
    b"substring(concat(//b, translate(name(/*), 'ab', 'c')), 1.5, 0 div 0) = substring-after(//@k, '1')",
    b"sum(//b[position() < last()]/preceding::text()) mod 2 >= -round(count(id('x')/namespace::*))",
    b"(//comment() | /processing-instruction('a'))[1]/following-sibling::node()[lang('en')]/ancestor-or-self::p:*",
    b"parse-json(/?'s')[parse-xml(x)/a/@k > 1]/n[json-type() = 'number']\x1f"
    + json.dumps({"s": json.dumps({"n": 1, "x": "<a k='2'/>"})}).encode(),
    b"flattened(/a/b = 1) and topic-matches(/t, 'a/+/#')\x1f{\"a.b\":[[1]],\"t\":\"a/b\"}",
]
# Without the first `{`, or `selector: `.
PATTERNS = [
    b'"a":{"b":[1,"x",null,{"exists":false}]},"$or":[{"a.c":[{"numeric":[">",0,"<=",2]}]},{"b":[{"wildcard":"x*y"}]}]}',
    b'"a":[{"anything-but":{"prefix":["x"]}},{"suffix":{"equals-ignore-case":"Y"}}]}\x1f{"a":[["y"]],"a.b":1}',
    b'"a":[{"cidr":"10.0.0.0/8"},"::1",{"anything-but":[1,2]},true]}\x1f{"a":"10.0.0.1"}',
]
SELECTORS = [
    b"a = 1 AND NOT (b LIKE 'x!_%' ESCAPE '!' OR b NOT IN ('x', 'it''s')) OR -a * 0x1F BETWEEN .5 AND 1e3",
    b"(a > 010) = t AND c IS NULL /* c */ AND a <> b OR XPATH '/a[b = ''x'']' -- d\n",
]


def near_misses(message: bytes) -> list[bytes]:
    """Each is a head, an old middle, a new middle and a tail. The middle is a value, some markup or the end."""
    values = [found.span(1) for found in re.finditer(rb'[>":,] ?([\w.-]+)[<",}\]]', message)]
    half, end = len(message) // 2, len(message)
    return [
        SEPARATOR.join([message[:start], message[start:stop], message[start:stop], message[stop:]])
        for start, stop in [*values[-2:], (half, half + 2), (end - 1, end)]
    ]


def main() -> None:
    messages, expressions = list(MESSAGES), list(EXPRESSIONS)
    for line in (ROOT / "tests/cases.jsonl").read_bytes().splitlines():
        case = json.loads(line)
        message = base64.b64decode(case["message_base64"]) if "message_base64" in case else case["message"].encode()
        messages.append(message)
        expressions += [xpath.encode() + SEPARATOR + message for xpath, _ in case.get("subscriptions", [])]
    messages += [path.read_bytes() for path in sorted(ROOT.glob("examples/alerts/*.xml"))]
    messages += (ROOT / "examples/orders.jsonl").read_bytes().splitlines()
    seeds = {
        "xml": [message for message in messages if b"<" in message],
        "json": [message for message in messages if b"{" in message or b"<" not in message],
        "expression": expressions,
        "pattern": PATTERNS,
        "selector": SELECTORS,
        "saved": [path.read_bytes() for path in sorted(ROOT.glob("engine/tests/data/*.xsieve"))],
        "simd": [seed for message in messages for seed in near_misses(message)],
        "records": [bytes([number % 256]) + message for number, message in enumerate(messages)],
        "index": [bytes([first]) + bytes(range(first, 256)) for first in range(220)],
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    main()
