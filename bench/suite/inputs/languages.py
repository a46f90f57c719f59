"""Events with patterns and the same in XPath, and properties with selectors and topic filters."""

import json
import random
import re
from collections.abc import Callable
from typing import Any

Properties = dict[str, str]
# A subscription, and what it means in Python.
Filter = tuple[str, Callable[[Properties], bool]]

REGIONS = ["eu-north", "eu-west", "us-east", "us-west", "ap-south", "ap-east", "sa-east", "af-south"]
STATES = ["placed", "paid", "packed", "shipped", "held", "returned"]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def event(rng: random.Random, count: int) -> dict[str, Any]:
    """An envelope as EventBridge has it, for `count` patterns of which about ten match."""
    detail = {
        "customer": f"c{rng.randrange(count // 8)}",
        "state": rng.choice(STATES),
        "total": rng.randrange(100, 100_000) / 100,
        "gift": rng.random() < 0.2,
        "mail": f"{rng.choice(['ann', 'Bo', 'cy'])}@Shop{rng.randrange(count // 8)}.example",
        "ip": f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}",
        "key": f"uploads/u{rng.randrange(count // 8)}/{rng.randrange(10**6)}.{rng.choice(['png', 'pdf', 'csv'])}",
        "lines": [{"sku": f"s{rng.randrange(count)}", "count": rng.randint(1, 9)} for _ in range(rng.randint(1, 4))],
    } | ({"coupon": f"k{rng.randrange(50)}"} if rng.random() < 0.3 else {})
    return {
        "version": "0",
        "id": f"{rng.getrandbits(128):032x}",
        "detail-type": rng.choice(["Order Changed", "Order Placed"]),
        "source": f"shop.{rng.choice(['web', 'app', 'till'])}",
        "account": f"{rng.randrange(count // 8):012}",
        "time": f"2026-03-{rng.randint(1, 28):02}T09:30:00Z",
        "region": rng.choice(REGIONS),
        "resources": [f"arn:shop:order/{rng.randrange(10**6)}"],
        "detail": detail,
    }


def rule(rng: random.Random, count: int, equality_alone: bool) -> tuple[str, str]:
    """A pattern, and the XPath that a user would write for it. One test is the subscriber's own."""
    own, state, region, low = rng.randrange(count // 8), rng.choice(STATES), rng.choice(REGIONS), rng.randrange(900)
    sku, network = f"s{rng.randrange(count)}", f"10.{rng.randrange(256)}.{rng.randrange(256)}.0/24"
    rare: list[tuple[str, object, str]] = [
        ("account", [f"{own:012}"], f"/account='{own:012}'"),
        ("detail.customer", [f"c{own}"], f"/detail/customer='c{own}'"),
        ("detail.lines", {"sku": [sku]}, f"/detail/lines/sku='{sku}'"),
        ("detail.lines", {"sku": [sku], "count": [{"numeric": [">", 3]}]}, f"/detail/lines[sku='{sku}' and count>3]"),
        ("detail.key", [{"prefix": f"uploads/u{own}/"}], f"/detail/key[starts-with(.,'uploads/u{own}/')]"),
        ("detail.mail", [{"suffix": f"@Shop{own}.example"}], f"/detail/mail[ends-with(.,'@Shop{own}.example')]"),
        (
            "detail.mail",
            [{"equals-ignore-case": f"bo@shop{own}.example"}],
            f"/detail/mail[lower-case(.)='bo@shop{own}.example']",
        ),
        (
            "detail.key",
            [{"wildcard": f"uploads/u{own}/*.png"}],
            f"/detail/key[starts-with(.,'uploads/u{own}/') and ends-with(.,'.png')]",
        ),
        ("detail.ip", [{"cidr": network}], f"/detail/ip[in-cidr(.,'{network}')]"),
    ]
    common: list[tuple[str, object, str]] = [
        ("source", ["shop.web", "shop.app"], "/source=('shop.web','shop.app')"),
        ("region", [region], f"/region='{region}'"),
        ("detail.state", [state], f"/detail/state='{state}'"),
        ("detail.gift", [False], "/detail/gift='false'"),
        ("detail-type", [{"anything-but": "Order Placed"}], "/detail-type!='Order Placed'"),
        ("detail.total", [{"numeric": [">", low, "<=", low + 400]}], f"/detail/total[.>{low} and .<={low + 400}]"),
        ("detail.coupon", [{"exists": low % 2 == 0}], "/detail/coupon" if low % 2 == 0 else "not(/detail/coupon)"),
        (
            "$or",
            [{"time": [{"prefix": "2026-03-1"}]}, {"version": ["1"]}],
            "(/time[starts-with(.,'2026-03-1')] or /version='1')",
        ),
    ]
    if equality_alone:
        rare, common = rare[:3], common[:4]
    tests = [rng.choice(rare), *rng.sample(common, rng.randint(0, 2))]
    pattern: dict[str, Any] = {}
    for path, wanted, _ in tests:
        above, _, key = path.rpartition(".")
        (pattern.setdefault(above, {}) if above else pattern)[key] = wanted
    return compact(pattern), " and ".join(xpath for *_, xpath in tests)


def in_a_string(xpath: str) -> str:
    """The XPath of `rule`, for an event that stands in the string `body`."""
    return re.sub(r"(^|[ (])/(?=[a-z])", r"\1parse-json(/body)/", xpath)


def properties(rng: random.Random, count: int) -> Properties:
    """For `count` selectors or topic filters, of which about ten match."""
    region, state, account = rng.choice(REGIONS), rng.choice(STATES), rng.randrange(count // 10)
    return {
        "account": f"a{account}",
        "region": region,
        "state": state,
        "price": str(rng.randrange(100 * count) / 100),
        "qty": str(rng.randint(1, 100)),
        "sku": f"{rng.randrange(count // 10)}-{rng.choice('ABCD')}{rng.randrange(100):02}",
        "topic": f"shop/{region}/a{account}/{state}/{rng.randrange(4)}",
    }


def selector(rng: random.Random, count: int) -> Filter:
    """One test is the subscriber's own, and up to two more are of few values."""
    own, low, few = rng.randrange(count // 10), rng.randrange(count), rng.randint(1, 80)
    accounts = [f"a{rng.randrange(count // 10)}" for _ in range(3)]
    regions, state = rng.sample(REGIONS, 3), rng.choice(STATES)
    rare: list[Filter] = [
        (f"account = 'a{own}'", lambda given: given["account"] == f"a{own}"),
        (f"account IN {tuple(accounts)}", lambda given: given["account"] in accounts),
        (f"price BETWEEN {low} AND {low + 10}", lambda given: low <= float(given["price"]) <= low + 10),
        (f"sku LIKE '{own}-%'", lambda given: given["sku"].startswith(f"{own}-")),
        (f"sku LIKE '{own}-_{few % 10}%'", lambda given: bool(re.match(f"{own}-.{few % 10}", given["sku"]))),
    ]
    common: list[Filter] = [
        (f"state = '{state}'", lambda given: given["state"] == state),
        (f"NOT state = '{state}'", lambda given: given["state"] != state),
        (f"region IN {tuple(regions)}", lambda given: given["region"] in regions),
        (f"region NOT IN {tuple(regions)}", lambda given: given["region"] not in regions),
        (f"qty BETWEEN {few} AND {few + 40}", lambda given: few <= int(given["qty"]) <= few + 40),
        (f"NOT (qty > {few})", lambda given: int(given["qty"]) <= few),
        ("region LIKE 'eu-%'", lambda given: given["region"].startswith("eu-")),
        ("sku NOT LIKE '%0'", lambda given: not given["sku"].endswith("0")),
    ]
    tests = [rng.choice(rare), *rng.sample(common, rng.randint(0, 2))]
    rng.shuffle(tests)
    text = " AND ".join(text for text, _ in tests)
    return f"selector: {text}", lambda given: all(holds(given) for _, holds in tests)


def topic_filter(rng: random.Random, count: int) -> Filter:
    """The account is the subscriber's own, and each other level may be a wildcard."""
    levels = properties(rng, count)["topic"].split("/")
    levels = [level if place == 2 or rng.random() < 0.3 else "+" for place, level in enumerate(levels)]
    text = "/".join([*levels[: rng.randint(3, 4)], "#"] if rng.random() < 0.4 else levels)
    meaning = text.replace("+", "[^/]*").replace("#", ".*")
    return f"topic-matches($topic, '{text}')", lambda given: bool(re.fullmatch(meaning, given["topic"]))
