"""Random queries that use the `rlm_` functions, each with one right result."""

import itertools
import random

TABLES = """
CREATE TABLE t AS SELECT i AS id, i % 9 AS k, if(i % 13 > 0, 'text ' || i % 170, NULL) AS u
FROM range(260) t(i);
CREATE TABLE s AS SELECT i * 7 AS id, i % 4 AS w, i % 3 = 0 AS y1 FROM range(45) t(i);
"""
LABELS = {f"text {i}": "yes" if i % 11 < 2 else "no" for i in range(170)}
PLAIN_FUNCTIONS = """
CREATE MACRO label(x) AS
    if(try_cast(regexp_extract(x::VARCHAR, 'text ([0-9]+)', 1) AS INT) % 11 < 2, 'yes', 'no');
CREATE MACRO rlm_classify(x, labels) AS if(x IS NULL, NULL, label(x));
CREATE MACRO rlm_matches(x, condition) AS rlm_classify(x, 0) = 'yes';
CREATE MACRO rlm_extract(x, fields) AS if(x IS NULL, NULL, {said: label(x)});
"""
"""They give the stand-in's answers with no Python, as a reference."""


class Queries:
    """Every level has the columns `id`, which is unique, `k` and `u`, and some flags of its own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.common, self.names = [], itertools.count()

    def query(self):
        source, flags = self.source(self.pick([0, 1, 1, 2, 3]))
        flag, condition = self.flag(flags), self.condition(flags)
        order = f"ORDER BY a.id {self.pick(['', 'DESC'])} {self.limit()}"
        rows, joined, limit = f"{source} WHERE {condition}", f"{source} {self.join(flags)}", self.limit()
        group, key = self.pick(["1", "f", "ALL"]), self.pick(["2", "f", "NOT f"])
        body = self.pick(
            [
                f"SELECT *, {flag} FROM {rows} {order}",
                f"SELECT id, {self.call()} FROM t AS a WHERE {self.flag([])} {limit}",
                f"SELECT a.id, {flag}, a.* FROM {joined} WHERE {condition} {order}",
                f"SELECT * FROM {joined} {order}",
                f"SELECT {flag} AS f, count(*) FROM {rows} GROUP BY {group} ORDER BY 1",
                f"SELECT u FROM {source} GROUP BY u HAVING {self.call()} AND sum(k) > 5 ORDER BY u {limit}",
                f"SELECT DISTINCT k, {flag} FROM {source} ORDER BY ALL {limit}",
                f"SELECT DISTINCT ON (k) k, {flag} FROM {source} ORDER BY k, id",
                f"SELECT id, {flag} AS f FROM {source} ORDER BY {key}, id {limit}",
                f"SELECT id, count(*) OVER () FROM {rows} {order}",
                f"SELECT id FROM {source} QUALIFY {flag} AND rank() OVER (ORDER BY k) < 40 {order}",
                f"SELECT count({flag}) FILTER (k < 3), max(u) FILTER ({condition}) FROM {source}",
                f"SELECT to_json(a), COLUMNS('^[iy]') FROM {source} {order}",
                f"SELECT id, (SELECT count(*) FROM s WHERE w < k AND {flag}) FROM {source} {order}",
                f"FROM s WHERE id {self.pick(['', 'NOT'])} IN (SELECT id FROM {rows} {order}) ORDER BY id",
                f"(SELECT id FROM {rows} {order}) UNION ALL SELECT id FROM {source} WHERE k = 1 ORDER BY 1",
            ]
        )
        return f"WITH {', '.join(self.common)} {body}" if self.common else body

    def source(self, depth):
        if not depth:
            return "t AS a", []
        source, flags = self.source(depth - 1)
        name = f"y{next(self.names)}"
        kept, flags_kept = self.pick(
            [
                ("a.*", flags),
                (", ".join(["a.id, k, u", *(f"a.{f}" for f in flags)]), flags),
                ("a.id, k, u", []),
            ]
        )
        where = self.pick(["true", self.condition(flags), self.condition([*flags, name])])
        end = self.pick(["", "", "ORDER BY k", f"ORDER BY k, a.id {self.limit()}"])
        body = f"SELECT {kept}, {self.flag(flags)} AS {name} FROM {source} WHERE {where} {end}"
        if self.pick([True, False]):
            return f"({body}) AS a", [*flags_kept, name]
        self.common.append(f"c{name} AS {self.pick(['', '', 'MATERIALIZED', 'NOT MATERIALIZED'])} ({body})")
        return f"c{name} AS a", [*flags_kept, name]

    def call(self):
        return self.pick(
            [
                f"rlm_matches(u, 'is good {self.random.randrange(40)}')",
                "rlm_matches({u: u, k: 1}, 'is good')",
                "rlm_classify(u, ['yes', 'no']) = 'no'",
                "rlm_extract(u, {said: 'VARCHAR'}).said = 'yes'",
            ]
        )

    def flag(self, flags):
        one, other = (self.pick([self.call(), *(f"a.{flag}" for flag in flags)]) for _ in range(2))
        return self.pick(
            [
                one,
                one,
                f"NOT ({one})",
                f"({one}) IS NULL",
                f"({one} OR k = 2)",
                f"(k > 3 AND {one})",
                f"coalesce({one}, {other}, k = 1)",
            ]
        )

    def condition(self, flags):
        plain = ["k < 6", "regexp_matches(u, '[1-5]$')", "a.id NOT IN (SELECT id FROM s)"]
        parts = [self.pick([self.flag([]), *flags[-1:]]), self.pick([*plain, self.flag([])])]
        return " AND ".join(self.random.sample(parts, self.pick([1, 2, 2])))

    def join(self, flags):
        kind = self.pick(["", "", "LEFT", "SEMI", "ANTI", "RIGHT"])
        if kind == "RIGHT":
            return "RIGHT JOIN (FROM s WHERE id IN (SELECT min(id) FROM s)) s ON a.id = s.id"
        return f"{kind} JOIN s " + self.pick(
            ["USING (id)", "ON a.id = s.id", f"ON a.id = s.id AND {self.flag(flags)}"]
        )

    def limit(self):
        return self.pick(["", "LIMIT 3", "LIMIT 25", "LIMIT 20 OFFSET 9", "LIMIT 150"])
