"""The forms of XPath 2.0 and later, by the type of their value.

| Type | Value |
|---|---|
| `B`, `S`, `I`, `D`, `F` | At most one boolean, string, integer, decimal or double |
| `Day`, `Time`, `Span` | At most one date, dateTime or dayTimeDuration |
| `s`, `i`, `n`, `b`, `d`, `t`, `p`, `x`, `g` | At most one node, with the content of the element of that name |
| `S*`, `n*` and so on | Any number of them |
| `S!`, `I!` and so on | A constant |
| `path` | A plain path to `n`, of which arithmetic reads the first node |

A form has a hole for each operand. `some $v in {I*} satisfies {B $v=I}` takes integers, and a condition in which `$v`
is an integer; `{B .=g}` is a condition on a group. A form with `T` stands for one form for each atomic type, one with
`K` for each kind of node, and one with `U` for both. After ` ~ ` comes Saxon's spelling, if it needs another, with
the operands by number.

The forms keep away from the documented differences. Where xsieve reads a literal or a count as a double, that is exact
or Saxon is told so. A decimal quotient is rounded, as its digits are left to the implementation, and no `Day` has a
zone. The start of a substring is rounded for Saxon 13.1, which finds nothing in `substring('a', 1.005, 1)`.
"""

ATOMS = {
    "B": "xs:boolean",
    "S": "xs:string",
    "I": "xs:integer",
    "D": "xs:decimal",
    "F": "xs:double",
    "Day": "xs:date",
    "Time": "xs:dateTime",
    "Span": "xs:dayTimeDuration",
}
# A kind that is named twice is drawn twice as often.
KINDS = [*"ssinnbdtpxgg"]
# The kind of node whose text is meant to be of each type.
SOURCES = {"B": "b", "I": "i", "D": "n", "F": "n", "Day": "d", "Time": "t", "Span": "p"}

GENERAL = ["=", "=", "!=", "<", "<=", ">", ">="]
BY_VALUE = ["eq", "eq", "ne", "lt", "le", "gt", "ge"]
WORDS = {
    "general": GENERAL,
    "by-value": BY_VALUE,
    "compares": GENERAL + BY_VALUE,
    "equals": ["=", "=", "!="],
    # On text, `<` compares numbers.
    "compares-text": ["=", "=", "=", "!=", *BY_VALUE],
    "quantifier": ["some", "every"],
    "combines": ["|", "union", "intersect", "except"],
    "order": ["is", "<<", ">>"],
    "plus": ["+", "-"],
    "times": ["+", "-", "*"],
    "rounds": ["abs", "round", "floor", "ceiling", "round-half-to-even"],
    "rounds-to": ["round", "round-half-to-even"],
    "extreme": ["min", "max"],
    "axis": ["following-sibling", "preceding-sibling", "following", "preceding", "descendant"],
    "type": list(ATOMS.values()),
    "place": ["1", "1", "2", "last()"],
    "small": ["0", "1", "2", "3"],
    "precision": ["0", "1", "2", "2", "-1"],
    "divisor": ["2", "4", "5", "100", "0.5", "-8"],
    "separator": ["' '", "','", r"'\s+'", r"'[,\s]'", "'a'", "'A', 'i'", "'b|ab'", "'+', 'q'"],
    "replacement": [
        *["'a', ''", "'a', 'bb'", r"'\s+', ' '", "'^.', '$0$0'", "'(a)(b)?', '$2-$1'", r"'[^\d]', ''", "'.$', ''"],
        *["'A', 'k', 'i'", r"'(\w+) (\w+)', '$2 $1'", r"'b', '\$\\'", "'+', '$1', 'q'", "'.+?', '$3x', 's'"],
    ],
}

FORMS = {
    "U": """
        if ({B}) then {U} else {U}
        let $v := {T'} return {U $v=T'}
        let $v := {K'*} return {U $v=K'*}
        {U*}[{place}]
        head({U*})
    """,
    "U*": """
        ({U}, {U})
        ({U*}, {U*})
        {U*}[{B .=U}]
        {U*}[{B .=U}]
        {U*}[position() {compares} {I .=U}]
        {U*}[{I .=U}]
        if ({B}) then {U*} else ()
        if ({B}) then {U} else {U*}
        for $v in {K'*} return {U $v=K'}
        for $v in {T'*} return {U* $v=T'}
        for $v in {g*}, $w in {K'* $v=g} return {U $v=g $w=K'}
        let $v := {T'*} return {U* $v=T'*}
        {K'*} ! {U .=K'}
        {g*} ! {U* .=g}
        reverse({U*})
        tail({U*})
        subsequence({U*}, {I!})
        subsequence({U*}, {D!}, {I})
    """,
    "T*": """
        {g*}/{T .=g}
        {K'*}/{T .=K'}
        {T'*} ! {T .=T'}
        distinct-values({T*})
        ({T!}, {T!}, {T!})
    """,
    "K": """
        {g}/K[{place}]
        {K'}/{axis}::K[{place}]
    """,
    "K*": """
        {K*} {combines} {K*}
        {K*} {combines} {K*} {combines} {K*}
        {g*}/K
        {g*}//K
        {g*}/K[{B .=K}]
        {g*}/K[{B .=K}]
        {g*}/(K | g/K)
        {g*}/(g/K, K)[{place}]
        {g*}/({K* .=g})
        {g*}/(K | K')[self::K]
        {g*}/(* except K')/self::K
        {K'*}/{axis}::K
        {K'*}/../K
        root({K'})//K
        {K'*}/root()/r/K
    """,
    "g*": """
        {K'*}/ancestor::g
        {K'*}/parent::g
    """,
    "s*": "{g*}/@id",
    "n*": """
        {g*}/@n
        {g*}/(n | i)
        {g*}//(@n | n)
        {i*}
    """,
    "B": """
        {B} and {B}
        {B} or {B}
        {B} or {B} and {B}
        not({B})
        {B} {by-value} {B}
        {B} {equals} {B!}
        {quantifier} $v in {K'*} satisfies {B $v=K'}
        {quantifier} $v in {K'*} satisfies {B $v=K'}
        {quantifier} $v in {T'*} satisfies {B $v=T'}
        {quantifier} $v in {T'*} satisfies {B $v=T'}
        {quantifier} $v in {g*}, $w in {K'* $v=g} satisfies {B $v=g $w=K'}
        {quantifier} $v in {s*} satisfies {g*}[s = $v]
        let $v := {T'}, $w := {K'* $v=T'} return {B $v=T' $w=K'*}
        exists({K'*})
        exists({T'*})
        empty({T'*})
        boolean({K'*})
        boolean({S})
        boolean({D})
        xs:boolean({F})
        {I} cast as xs:boolean?
        {K'} {order} {K'}
        {g} {order} {K'}
        {x} castable as {type}
        {x} castable as {type}?
        {x*} castable as {type}
        {n*} castable as {type}?
        {S} castable as {type}
        {F} castable as xs:integer
        {b*} {equals} {B!}
        {B!} = {b*}
        {b*} = {B!} ~ {0}[. castable as xs:boolean] = {1}
        {S} {compares-text} {S}
        {S} {compares-text} {S!}
        {S} {compares-text} {S!}
        {s} {compares-text} {S!}
        {s} {by-value} {s}
        {S} || {S} = {S}
        {s*} {equals} {S!}
        {s*} {equals} {S*}
        {S*} {equals} {S*}
        {S*} = {S!}
        data({s*}) = {S!}
        contains({S}, {S})
        starts-with({S}, {S!})
        ends-with({S}, {S})
        contains-token({S*}, {S})
        contains-token({s*}, {S!})
        matches({S}, {pattern})
        {I} {compares} {I}
        {I} {compares} {I!}
        {I} {compares} {I!}
        {I*} {general} {I*}
        {I} = {I} mod 20 to {I} mod 20 + 1
        {D} {compares} {D}
        {D} {compares} {D!}
        {D} {compares} {D!}
        {D!} {compares} {D}
        {D} {compares} {F}
        {D*} {general} {D!}
        {F} {compares} {F}
        {F} {compares} {D!}
        {F*} {general} {D*}
        {n*} {general} {D!}
        {n*} {general} {D}
        {i*} {general} {I*}
        data({n*}) {general} {D!}
        {Day} {compares} {Day}
        {Day} {compares} {Day!}
        {Day*} {general} {Day}
        {Time} {compares} {Time}
        {Time} {compares} {Time!}
        {Span} {compares} {Span}
        {Span} {compares} {Span!}
        current-dateTime() - {Time} {compares} {Span}
        current-dateTime() + {Span} {compares} current-dateTime()
    """,
    "S": """
        string({s})
        string({s*}) ~ string({0}[1])
        normalize-space({s*}) ~ normalize-space({0}[1])
        xs:string({s})
        local-name({K'})
        {S} || {S}
        {s} || {S!} || {I}
        {D} || {B}
        concat({S}, {Span}, {Day})
        string({I})
        string({D})
        string({F}) ~ local:written({0})
        string({Time})
        string({x} cast as xs:date?)
        xs:string({Span})
        xs:string({Day})
        {D} cast as xs:string?
        {B} cast as xs:string?
        upper-case({S})
        lower-case({S})
        normalize-space({S})
        substring({S}, {I})
        substring({S}, {D!}, {I}) ~ substring({0}, round({1}), {2})
        substring-before({S}, {S!})
        substring-after({S}, {S})
        substring-after(string({D}), '.')
        translate({S}, 'ab ', 'B_')
        replace({S}, {replacement})
        replace({s}, {replacement})
        replace({S}, {pattern}, '[$0]')
        string-join({S*})
        string-join({S*}, {S!})
        string-join({s*}, ',')
        string-join({I*}, ' ')
        string-join({D*}, ' ')
        codepoints-to-string(reverse(string-to-codepoints({S})))
        codepoints-to-string({I*} ! (abs(.) mod 26 + 97))
        {extreme}({S*})
    """,
    "S*": """
        tokenize({S})
        tokenize({s}, {separator})
        tokenize({S}, {separator})
        tokenize({S}, {pattern})
        {s*}/string()
        {s*}/string(data())
        {s*}/normalize-space(.)
        {s*}/tokenize(., {separator})
        {g*}/*/name()
        {g*}/(s | n | @id)/string(.)
        distinct-values({s*}) ! string(.)
    """,
    "I": """
        count({K'*})
        count({K'*})
        count({T'*})
        count({K'*} {combines} {g*}/*)
        count(distinct-values({K'*}))
        count(distinct-values(({T'*}, {s*}, {D*})))
        string-length({S})
        {I} {times} {I}
        {I} {plus} {I} * {I!}
        {I} idiv {I}
        {I} mod {I}
        {I} - {I} idiv 2
        -{I}
        {D} idiv {divisor}
        {D} idiv {D}
        {F} idiv {divisor}
        {n} idiv {divisor}
        abs({I})
        {rounds-to}({I} * 5, -1)
        xs:integer({D})
        xs:integer({F})
        xs:integer({B})
        {x} cast as xs:integer? ~ xs:integer({0}[. castable as xs:integer])
        sum({I*})
        sum({I*}, {I!})
        {extreme}({I*})
        compare({S}, {S})
        compare({s}, {S!})
        year-from-date({Day})
        month-from-date({Day})
        day-from-date({Day})
        year-from-dateTime({Time})
        month-from-dateTime({Time})
        day-from-dateTime({Time})
        hours-from-dateTime({Time})
        minutes-from-dateTime({Time})
        days-from-duration({Span})
        hours-from-duration({Span})
        minutes-from-duration({Span})
    """,
    "I*": """
        {I!} to {I!}
        {small} to {I} mod 7
        {i} to {small}
        index-of({S*}, {S})
        index-of({s*}, {S!})
        index-of({I*}, {I})
        index-of({D*}, {D})
        index-of({F*}, {D})
        index-of({Time*}, {Time})
        string-to-codepoints({S})
        {K'*} ! position()
        {K'*}/last()
    """,
    "D": """
        {D} {times} {D}
        {D} {times} {D!}
        {D!} {times} {D}
        {D} {plus} {D} * {D!}
        {D} {times} count({K'*})
        {D} {times} xs:integer({I})
        {D} {times} string-length({S})
        {D} {times} ({D!} {times} {D!})
        {D} {times} (if ({B}) then {D!} else {D!})
        let $v := {D!} return {D} {times} $v
        {D} div {divisor}
        {D} mod {divisor}
        {D} mod {D}
        -{D}
        round({D} div {D}, 4)
        round({D} * 10 * 10) div 100
        {rounds}({D})
        {rounds-to}({D}, {precision})
        xs:decimal({I})
        xs:decimal({B})
        xs:decimal(string({D}))
        round(xs:decimal({F}), 8)
        {x} cast as xs:decimal? ~ xs:decimal({0}[. castable as xs:decimal])
        xs:decimal(sum({D*}))
        sum(({D}, {D*}, {D!}))
        round(avg({D*}), 4)
        {extreme}({D*})
        seconds-from-dateTime({Time})
        seconds-from-duration({Span})
        round({Span} div {Span}, 4)
    """,
    "F": """
        number({n})
        number({n*}) ~ local:number({0})
        number({D})
        xs:double({D})
        {x} cast as xs:double? ~ xs:double({0}[. castable as xs:double])
        {path} {times} {D!} ~ local:number({0}) {1} {2}
        {path} div {path} ~ local:number({0}) div local:number({1})
        number(count({K'*}) div {divisor}) ~ xs:double(count({0})) div {1}
        {F} {times} {F}
        {F} {times} {D!}
        {F} {times} {D}
        {F} div {F}
        number({D} {times} {n})
        number({rounds}({n}))
        number({rounds-to}({n}, {precision}))
        {F} mod {divisor}
        -{F}
        {rounds}({F})
        {rounds-to}({F}, {precision})
        sum({n*}) ~ xs:double(sum({0}))
        xs:double(sum({F*}))
        avg({n*})
        avg({F*})
        {extreme}({n*})
        {extreme}({F*})
        number({extreme}(({D*}, {F}, {i})))
    """,
    "F*": """
        {n*}/number()
        {n*}/(. * 2)
        {n*} ! abs(.)
    """,
    "Day": """
        {Day} {plus} {Span}
        {Span} + {Day}
        {extreme}({Day*})
        xs:date(string({Day}))
    """,
    "Time": """
        {Time} {plus} {Span}
        {Span} + {Time}
        xs:dateTime({Day})
        {x} cast as xs:dateTime? ~ xs:dateTime({0}[. castable as xs:dateTime])
        {extreme}({Time*})
    """,
    "Span": """
        {Day} - {Day}
        current-date() - {Day}
        timezone-from-dateTime({Time})
        timezone-from-date({x} cast as xs:date?)
        {Time} - {Time}
        {Span} {plus} {Span}
        {Span} * {I!}
        {small} * {Span}
        {Span} * 1.5
        xs:dayTimeDuration({p}) div {divisor}
        {x} cast as xs:dayTimeDuration? ~ xs:dayTimeDuration({0}[. castable as xs:dayTimeDuration])
        {extreme}({Span*})
        sum({Span*}, {Span!})
    """,
}


def readers(type_: str) -> list[str]:
    """The forms that read a type from nodes, where an expression ends.

    Junk is the empty sequence. Saxon is told so, as it would raise an error, or skip a cast that is only counted.
    """
    item = type_.removesuffix("*")
    if item == "S":
        return ["string({s})", "normalize-space({s})"] if type_ == item else ["{s*}/xs:string(.)"]
    kind, call = SOURCES[item], ATOMS[item]
    sound = f"[. castable as {call}]"
    if type_ != item:
        return [f"{{{kind}*}}/{call}(.) ~ {{0}}{sound}/{call}(.)"]
    # Of several nodes, the dates read the first. For the other types that is an error.
    which = "1" if item in ("Day", "Time") else "last() = 1"
    return [
        f"{call}({{{kind}}}) ~ {call}({{0}}{sound})",
        f"{{{kind}}} cast as {call}? ~ {{0}}{sound} cast as {call}?",
        f"{call}({{{kind}*}}) ~ {call}({{0}}[{which}]{sound})",
    ]
