"""The main workloads."""

import json
import random
from collections.abc import Callable

from .logs import logs
from .parts import Grammar, Workload, prose, words, zipf


def book(rng: random.Random, size: int = 10_000) -> Workload:
    """Recursive 10 KB books and 20,000 twigs."""
    grammar = Grammar(
        "book",
        {
            "book": ["title", "author", "section"],
            "section": ["title", "p", "figure", "section", "section"],
            "figure": ["title", "image"],
        },
        {"section": ["id", "difficulty"], "figure": ["width", "height"], "image": ["source"]},
        values=1000,
        stray=0.9,  # about 15% of the subscriptions then match a message
    )
    text = prose(rng, 1, 6)
    return Workload(
        lambda: grammar.element(rng, "book", size, 9, text), lambda: grammar.query(rng, 6, 0.2, 0.1), 20_000, 1000
    )


def paths(rng: random.Random) -> Workload:
    """Linear structure-only paths over a 123-element grammar."""
    grammar = Grammar.drawn(rng, 123, values=100)
    text = prose(rng, 1, 6)
    return Workload(
        lambda: grammar.element(rng, grammar.root, 4000, 8, text),
        lambda: grammar.query(rng, rng.randint(5, 8), 0, 0),
        150_000,
        2000,
    )


def twigs(rng: random.Random) -> Workload:
    """Branching structure-only patterns, with no rare value to select by."""
    grammar = Grammar.drawn(rng, 123, values=100)
    text = prose(rng, 1, 6)
    return Workload(
        lambda: grammar.element(rng, grammar.root, 4000, 8, text), lambda: grammar.query(rng, 6, 0, 0.5), 50_000, 2000
    )


def recursive_grammar(rng: random.Random) -> Grammar:
    names = words(rng, 60)
    children = {name: rng.sample(names[:40], 5) + rng.sample(names[40:], 1) for name in names[:40]}
    return Grammar(names[0], children, {}, values=1)


def recursive(rng: random.Random) -> Workload:
    """Twigs over a grammar where anything nests in anything: most label paths are new, so caches of them thrash."""
    grammar = recursive_grammar(rng)
    text = prose(rng, 1, 6)
    return Workload(
        lambda: grammar.element(rng, grammar.root, 4000, 12, text), lambda: grammar.query(rng, 6, 0, 0.5), 50_000, 1000
    )


def schemas(rng: random.Random) -> Workload:
    """Small messages from 25 grammars and 100,000 twigs with value tests."""
    grammars = [Grammar.drawn(rng, 40, values=20) for _ in range(25)]
    text = prose(rng, 1, 3)

    def message() -> str:
        grammar = rng.choice(grammars)
        return grammar.element(rng, grammar.root, 800, 6, text)

    return Workload(message, lambda: rng.choice(grammars).query(rng, 6, 0.6, 0.3), 100_000, 10_000)


def sensor(rng: random.Random) -> Workload:
    """Namespaced OGC-style observations; station, threshold and bounding-box subscriptions."""
    namespaces = {
        "om": "http://www.opengis.net/om/2.0",
        "gml": "http://www.opengis.net/gml/3.2",
        "xlink": "http://www.w3.org/1999/xlink",
    }
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in namespaces.items())
    stations = [(f"urn:station:{name}", rng.uniform(-60, 70), rng.uniform(-180, 180)) for name in words(rng, 10_000)]
    properties = [f"urn:property:{name}" for name in words(rng, 20)]

    def message() -> str:
        station, lat, lon = rng.choice(stations)
        return (
            f'<?xml version="1.0" encoding="UTF-8"?><om:OM_Observation {declarations}'
            f' gml:id="o{rng.randrange(10**9)}">'
            f"\t<om:phenomenonTime>\t\t<gml:TimeInstant>\t\t\t<gml:timePosition>"
            f"2026-03-{rng.randint(10, 28)}T{rng.randint(10, 23)}:00:00Z"
            "</gml:timePosition>\t\t</gml:TimeInstant>\t</om:phenomenonTime>"
            f'\t<om:procedure xlink:href="{station}"/>\t<om:observedProperty xlink:href="{rng.choice(properties)}"/>'
            f'\t<om:featureOfInterest>\t\t<gml:Point lat="{lat:.4f}" lon="{lon:.4f}"/>\t</om:featureOfInterest>'
            + ("\t<om:resultQuality>suspect</om:resultQuality>" if rng.random() < 0.1 else "")
            + f'\t<om:result uom="SI">{rng.gauss(50, 15):.2f}</om:result></om:OM_Observation>'
        )

    def subscription() -> str:
        station, lat, lon = rng.choice(stations)
        at = f"om:procedure/@xlink:href='{station}'"
        what = f"om:observedProperty/@xlink:href='{rng.choice(properties)}'"
        size = rng.uniform(0.2, 3)
        box = f"@lat>{lat - size:.2f} and @lat<{lat + size:.2f} and @lon>{lon - size:.2f} and @lon<{lon + size:.2f}"
        forms = [
            f"/om:OM_Observation[{at}]",
            f"/om:OM_Observation[{at}][{what}][om:result>{rng.randint(20, 90)}]",
            (
                f"/om:OM_Observation[{at} and not(om:resultQuality)"
                f" and (om:result<{rng.randint(5, 40)} or om:result>{rng.randint(60, 95)})]"
            ),
            f"/om:OM_Observation[{what}][om:result>{rng.uniform(85, 130):.1f}]",
            f"//gml:Point[{box}]",
        ]
        return rng.choices(forms, [2, 3, 2, 1, 2])[0]

    return Workload(message, subscription, 100_000, 20_000, namespaces)


def quotes(rng: random.Random, as_json: bool) -> Workload:
    """1.48 million alerts, about 0.29 million distinct, on 21,741 symbols."""
    symbols = [name.upper() for name in words(rng, 21_741, 3, 5)]
    price = {symbol: rng.uniform(5, 500) for symbol in symbols}
    wanted = zipf(rng, symbols, 0.9)

    def message() -> str:
        symbol = rng.choice(symbols)
        quote = {
            "symbol": symbol,
            "exchange": rng.choice(["XNYS", "XNAS"]),
            "time": f"2026-03-02T15:{rng.randint(10, 59)}:{rng.randint(10, 59)}Z",
            "price": round(price[symbol] * rng.gauss(1, 0.05), 2),
            "volume": rng.randrange(100, 10**6),
            "currency": "USD",
        }
        if as_json:
            return json.dumps({"quote": quote}, separators=(",", ":"))
        return "<quote>" + "".join(f"<{key}>{value}</{key}>" for key, value in quote.items()) + "</quote>"

    def subscription() -> str:
        symbol, step = wanted(), rng.randint(-10, 10)
        if step == 0:
            return f"/quote[symbol='{symbol}']"
        return f"/quote[symbol='{symbol}'][price{'>' if step > 0 else '<'}{price[symbol] * (1 + step / 50):.2f}]"

    return Workload(message, subscription, 1_480_000, 50_000)


def feeds(rng: random.Random) -> Workload:
    """Text-heavy news items with entities and CDATA; keyword and prefix subscriptions."""
    vocabulary = words(rng, 60_000, 5, 10)
    word = zipf(rng, vocabulary)
    keywords, topics, sites = vocabulary[200:], words(rng, 300), words(rng, 2000)

    def text(count: int) -> str:
        return " ".join(word() for _ in range(count))

    def message() -> str:
        return (
            f'<rss version="2.0"><channel><item><title>{text(5)} &amp; {text(4)}</title>'
            f"<link>https://{rng.choice(sites)}.example/{word()}</link>"
            + "".join(f"<category>{topic}</category>" for topic in rng.sample(topics, 3))
            + f"<description><![CDATA[<p>{text(120)} — café {text(120)}</p>]]></description></item></channel></rss>"
        )

    def subscription() -> str:
        first, second = rng.choice(keywords), rng.choice(keywords)
        in_title, in_description = f"contains(title,'{first}')", f"contains(description,'{first}')"
        return rng.choice(
            [
                f"//item[{in_title}]",
                f"//item[{in_description} and contains(description,'{second}')]",
                f"//item[category='{rng.choice(topics)}'][{in_title} or {in_description}]",
                (
                    f"//item[starts-with(link,'https://{rng.choice(sites)}.example/')]"
                    f"[not(category='{rng.choice(topics)}')]"
                ),
            ]
        )

    return Workload(message, subscription, 100_000, 5000)


def orders(rng: random.Random) -> Workload:
    """Nested JSON with arrays; some subscriptions need two tests to hold on one array item."""
    skus, customers, countries = words(rng, 50_000), words(rng, 50_000), words(rng, 60, 2, 2)

    def message() -> str:
        lines = [
            {
                "sku": rng.choice(skus),
                "quantity": rng.randint(1, 20),
                "price": round(rng.uniform(1, 300), 2),
                "gift": rng.random() < 0.1,
            }
            for _ in range(rng.randint(1, 12))
        ]
        customer = {
            "id": rng.choice(customers),
            "tier": rng.choice(["free", "plus", "pro"]),
            "address": {"country": rng.choice(countries), "zip": str(rng.randint(10000, 99999))},
        }
        return json.dumps(
            {
                "type": rng.choice(["created", "paid", "shipped"]),
                "customer": customer,
                "lines": lines,
                "total": round(rng.expovariate(1 / 300), 2),
                "note": None,
            }
        )

    def subscription() -> str:
        return rng.choice(
            [
                f"/customer/id='{rng.choice(customers)}' and /type='paid'",
                f"/lines[sku='{rng.choice(skus)}' and quantity>={rng.randint(1, 20)}]",
                f"/customer/address/country='{rng.choice(countries)}' and /total>{rng.randint(1000, 5000)}",
                f"/customer/tier='pro' and starts-with(/customer/address/zip,'{rng.randint(1000, 9999)}')",
            ]
        )

    return Workload(message, subscription, 100_000, 20_000)


def soap(rng: random.Random) -> Workload:
    """100 KB envelopes routed on their header alone: the scanner's own speed."""
    namespaces = {"s": "http://www.w3.org/2003/05/soap-envelope", "wsa": "http://www.w3.org/2005/08/addressing"}
    grammar, services, text = Grammar.drawn(rng, 60, values=10_000), words(rng, 1000), prose(rng, 1, 8)

    def message() -> str:
        return (
            f'<soap:Envelope xmlns:soap="{namespaces["s"]}" xmlns:a="{namespaces["wsa"]}">'
            f"<soap:Header><a:To>urn:service:{rng.choice(services)}</a:To></soap:Header>"
            f"<soap:Body>{grammar.element(rng, grammar.root, 100_000, 7, text)}</soap:Body></soap:Envelope>"
        )

    return Workload(
        message, lambda: f"/s:Envelope/s:Header[wsa:To='urn:service:{rng.choice(services)}']", 1000, 100, namespaces
    )


WORKLOADS: dict[str, Callable[[random.Random], Workload]] = {
    "book": book,
    "paths": paths,
    "twigs": twigs,
    "recursive": recursive,
    "schemas": schemas,
    "sensor": sensor,
    "feeds": feeds,
    "soap": soap,
    "orders": orders,
    "quotes": lambda rng: quotes(rng, as_json=False),
    "quotes-json": lambda rng: quotes(rng, as_json=True),
    "logs": lambda rng: logs(rng, as_json=False),
    "logs-json": lambda rng: logs(rng, as_json=True),
}
