"""Saxon's values for many expressions on many messages, from one query."""

import json
import os
import time

# Saxon takes the zone of a date that has none from the process.
os.environ["TZ"] = "UTC"
time.tzset()

from saxonche import PySaxonApiError, PySaxonProcessor

from .documents import Message

# The grammar calls these where xsieve keeps a rule of XPath 1.0.
PROLOG = """
declare function local:number($nodes) as xs:double { number($nodes[1]) };
declare function local:written($number as xs:double?) as xs:string {
    if ($number = 0) then '0'
    else if (abs($number) = xs:double('INF')) then replace(string($number), 'INF', 'Infinity')
    else if (contains(string($number), 'E')) then error()
    else string($number)
};
declare variable $texts external;
declare variable $messages := parse-json($texts)?* ! parse-xml(.);
"""
PROCESSOR = PySaxonProcessor(license=False)
# No value has these. The query writes its values out one by one, as Saxon 13.1 lets some errors out of a `try` whose
# value goes into an array or a function.
SEPARATOR, ERROR = "¦", "¤"


def values(expressions: list[str], messages: list[Message]) -> list[list[str | None]]:
    """For each expression, its value on each message as a string, or None where Saxon raises an error."""
    # XQuery can catch an error, which XPath cannot. Unlike XPath, it reads `&` as the start of a reference.
    rows = (f"$messages ! (try {{ string(({expression})) }} catch * {{ '{ERROR}' }})" for expression in expressions)
    text = f"{PROLOG}{', '.join(rows)}".replace("&", "&amp;")
    query = PROCESSOR.new_xquery_processor()
    query.set_parameter("texts", PROCESSOR.make_string_value(json.dumps([message.text for message in messages])))
    query.set_property("!method", "text")
    query.set_property("!item-separator", SEPARATOR)
    try:
        joined = query.run_query_to_string(query_text=text, encoding="UTF-8")
    except PySaxonApiError as error:
        # An error that is found while compiling cannot be caught, so halving singles its expression out.
        if half := len(expressions) // 2:
            return values(expressions[:half], messages) + values(expressions[half:], messages)
        if "XPST" in str(error):
            raise ValueError(f"the generator wrote what is not XPath: {expressions[0]}") from error
        return [[None] * len(messages)]
    found = [None if value == ERROR else value for value in joined.split(SEPARATOR)]
    return [found[start : start + len(messages)] for start in range(0, len(found), len(messages))]
