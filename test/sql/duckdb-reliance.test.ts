// A statement on a misread file is refused when its answer would differ from the clean file's, and only then.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Reliance } from "../../src/sql/local/duckdb/csv/reliance.js";
import { database } from "../support/local.js";
import { scratchFolder } from "../support/outside.js";

const HEADER = "id,region,total,sold\n";
const ROWS = "1,Süd,1250.5,2024-01-15\n2,Ost,9.25,2024-02-03\n3,Süd,30,2024-11-05\n4,Süd,,2024-12-01\n";
const CLEAN = HEADER + ROWS;
const FILES = {
  missing: CLEAN.replace(",,", ",n/a,"),
  commas: CLEAN.replaceAll(",", ";").replaceAll(".", ","),
  spelling: CLEAN.replace("3,Süd", "3,SÜD"),
  totals: `${CLEAN}Total,,1289.75,\n`,
  empty: `${CLEAN},,,\n`,
};

/** Each statement, with the files for which it must be refused. With any other, it must give the clean answer. */
const STATEMENTS = [
  ["select max(total) from $F", "missing commas totals"],
  ["select max(sold) from $F", ""],
  ["select count(total) from $F", "missing totals"],
  ["select count(*) from $F where total is not null", "missing totals"],
  ["select count(*) from $F where region = 'Ost'", ""],
  ["select count(*) from $F where region = 'Süd'", "spelling"],
  ["select count(*) from $F where region ilike 'süd'", ""],
  ["select count(*) from $F where sold >= '2024-02-01'", ""],
  ["select count(*) from $F where region = 'Ost' or sold is null", "totals empty"],
  ["select count(distinct region) from $F", "spelling"],
  ["select count(distinct trim(region)) from $F", "spelling"],
  ["select count(distinct lower(region)) from $F", ""],
  ["select sum(try_cast(total as double)) from $F", "commas totals"],
  ["select sum(try_cast(replace(total::text, ',', '.') as double)) from $F where region is not null", ""],
  ["select max(total), max(try_cast(total as double)) from $F", "missing commas totals"],
  ["select max(total) from $F where total::text <> 'n/a' and id::text <> 'Total'", "missing commas"],
  ["select max(coalesce(total, null)) from $F", "missing commas totals"],
  ["with t as (select total as amount from $F) select max(amount) from t", "missing commas totals"],
  ["with t(a, b) as (select sold, total from $F) select max(b) from t", "missing commas totals"],
  ["with t as (from $F), u as (select * from t) select max(sold) from u", ""],
  ["with t as (from 'clean.csv') select max(total), (with t as (from $F) select max(sold) from t) from t", ""],
  ["select max(x) from (select total x from $F)", "missing commas totals"],
  ["select max(c) from $F t(a, b, c, d)", "missing commas totals spelling"],
  ["select max(x) from (select 1 x where false union all select total from $F)", "missing commas totals"],
  ["select sold from $F where sold is not null order by total desc limit 1", "missing commas"],
  ["select sold, try_cast(total as double) as total from $F where sold is not null order by total, 1", "commas"],
  ["select sold, rank() over (order by total) from $F where sold is not null order by 1", "missing commas"],
  ["select sold, count(*) over (partition by region) from $F where sold is not null order by 1", "spelling"],
  ["select sum(c.total) from 'clean.csv' c join $F f using (sold)", ""],
  ["select max(f.total) from 'clean.csv' c join $F f on c.sold = f.sold", "missing commas"],
  ["select sum(total) from 'clean.csv' where sold in (select sold from $F)", ""],
  ["select count(*) from 'clean.csv' c where exists (from $F f where f.sold = c.sold)", ""],
  ["select (select max(total) from $F)", "missing commas totals"],
  ["select extract(month from sold) m, count(*) from $F where sold is not null group by 1 order by 1", ""],
  ["select max(columns('total')) from $F", "missing commas totals spelling"],
  ["select max(total) from (select * replace (sold as total) from $F) where sold is not null", ""],
  ["select count(*) from $F where year(sold) = 2024", ""],
  ["select count(*) from $F where (region = 'Ost' or sold > '2024-06-01')", ""],
  ["select count(*) from $F where not (region = 'Ost' and false)", "totals empty"],
  ["select total.max() from $F where sold is not null", "missing commas"],
  ["select 'Total', count(*) from $F", "totals empty"],
  ["select count(*) filter (where region = 'Ost'), max(sold) from $F where sold < '2025-01-01'", ""],
  ["select count(*) from 'clean.csv' c left join $F f using (sold) where c.total > 10", ""],
  ["select max(case when sold > '2024-01-01' then total end) from $F where sold is not null", "missing commas"],
  ["from $F select sold where sold is not null order by all", ""],
  ["select distinct on (region) sold from $F where sold is not null order by sold", "spelling"],
  ["select * exclude (total, id, region) from $F where sold is not null order by all", ""],
  ["select max(t) from (select * rename (total as t) from $F)", "missing commas totals"],
  ["(select total from $F where sold is not null) order by 1", "missing commas"],
  ["select max(f.total) from ($F f join range(1) r on true)", "missing commas totals"],
  ["with recursive r(n) as (select 1 union all select n + 1 from r where n < 3) select max(sold) from r, $F", ""],
  ["set variable m = (select max(total) from $F); select getvariable('m')", "missing commas totals"],
  ["create or replace table t(s date); insert into t select sold from $F where sold is not null; from t", ""],
  ["select max(total) from read_csv(?)", "missing commas totals"],
  ["create or replace view v as from $F; select max(total) from v", "missing commas totals"],
  ["create or replace view v as select sold, total t from $F; select max(sold) from v", ""],
  ["create or replace macro m() as table from $F; select max(total) from m()", "missing commas totals"],
  ["prepare p as select max(total) from $F where sold > $1; execute p('2024-01-01')", "missing commas"],
  ["create or replace table t as (select total from $F); select max(total) from t", "missing commas totals empty"],
  ["create or replace table t as select sold from (from $F) where sold is not null; from t", ""],
  ["create or replace table t as from 'clean.csv'; delete from t where sold in (select sold from $F); from t", ""],
];

test.for(Object.keys(FILES))(
  "with the file %s, an answer is the clean one, or the suggested call gives it",
  async (name) => {
    const cwd = scratchFolder();
    const db = await database("duckdb::memory:", { write: true });
    writeFileSync(join(cwd, "clean.csv"), CLEAN);
    writeFileSync(join(cwd, "file.csv"), FILES[name]);
    const answerOf = (sql, source) =>
      db
        .query(
          sql.replaceAll("$F", () => source),
          { cwd, params: sql.includes("?") ? [source.slice(1, -1)] : [] },
        )
        .then(
          ({ rows }) => rows,
          ({ message }) => message,
        );
    for (const [sql, refusedFor] of STATEMENTS) {
      let answer = await answerOf(sql, "'file.csv'");
      const call = typeof answer === "string" && /Read it with: (.*)/.exec(answer)?.[1];
      expect.soft(Boolean(call), `${sql}\n${answer}`).toBe(refusedFor.includes(name));
      if (call && sql.includes("?")) continue;
      if (call) answer = await answerOf(sql, call);
      expect.soft(answer, sql).toEqual(await answerOf(sql, "'clean.csv'"));
    }
  },
);

test("a position after a star, and a FILTER on a row of totals, pass only where the answer is certain", async () => {
  const cwd = scratchFolder();
  const db = await database("duckdb::memory:");
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, `${name}.csv`), text);
  writeFileSync(join(cwd, "both.csv"), `${FILES.missing}Total,,1289.75,\n`);
  const answerOf = (sql) =>
    db.query(sql, { cwd }).then(
      ({ rows }) => rows.map((row) => Number(row[0])),
      ({ message }) => message.split(".")[0],
    );
  const filter = "filter (where sold is not null)";
  const right = [
    ["select * from 'missing.csv' order by 1 desc", [4, 3, 2, 1]],
    ["select * from 'commas.csv' where id in (1, 2, 3) order by 2, 4 desc limit 2", [2, 3]],
    [`select sum(total) ${filter} as t, count(*) ${filter} from 'totals.csv';`, [1289.75]],
    [`select count(*) filter (where "Region" <> 'Ost') from 'totals.csv'`, [3]],
  ];
  for (const [sql, answer] of right) expect.soft(await answerOf(sql), sql).toEqual(answer);
  const doubtful = [
    "select * from 'missing.csv' order by 3",
    "select * from 'missing.csv' order by 1, 3",
    "select * from 'missing.csv' order by all",
    "select * exclude (id, region) from 'missing.csv' order by 1",
    "select * from (select total, id from 'missing.csv') order by 1",
    "select * from 'both.csv' order by 1",
    `select sum(total) ${filter}, count(*) from 'totals.csv'`,
    `select sum(total) ${filter}, geomean(total) from 'totals.csv'`,
    `select sum(total) ${filter} / count(*) from 'totals.csv'`,
    `select sum(total) ${filter} over () from 'totals.csv'`,
    `select sum(total) ${filter} from 'totals.csv' group by region`,
    `select max(id) ${filter} from 'totals.csv'`,
    `select max(total) ${filter} from 'both.csv'`,
    "select sum(total) filter (where sold is null) from 'totals.csv'",
    "select sum(total) filter (where region is distinct from 'Ost') from 'totals.csv'",
    "select sum(total) filter (where region = 'Ost' or true) from 'totals.csv'",
    "select sum(total) filter (where total is not null) from 'totals.csv'",
    "select sum(total) filter (where 'sold' is not null) from 'totals.csv'",
  ];
  for (const sql of doubtful) expect.soft(await answerOf(sql), sql).toBe("The answer would be wrong");
});

test("a condition on the label of a row of totals counts only if the row fails it", async () => {
  const cwd = scratchFolder();
  const db = await database("duckdb::memory:", { write: true });
  writeFileSync(join(cwd, "f.csv"), FILES.totals);
  const answerOf = (sql) =>
    db.query(sql, { cwd }).then(
      ({ rows }) => rows[0][0],
      ({ message }) => message.split(".")[0],
    );
  const forms = (condition) => [
    `select sum(total) from 'f.csv' where ${condition}`,
    `select sum(total) from read_csv('f.csv') where ${condition}`,
    `select sum(total) filter (where ${condition}) from 'f.csv'`,
    `select sum(case when ${condition} then total else 0 end) from 'f.csv'`,
  ];
  const right = [
    "id <> 'Total'",
    "'Total' != id::text",
    "lower(trim(id)) <> 'total' and total > 0",
    "id not ilike 'total%'",
    "not (id like '%otal')",
    "id not in ('Sum', 'Total')",
    "id is distinct from 'Total'",
    "total between 0 and 5000 and id <> 'Total'",
    "id <> 'Total' or id is null",
    "coalesce(cast(id as varchar), '') <> 'total' collate nocase",
    "not regexp_matches(id, '(?i)^total')",
    "not starts_with(id, 'Tot')",
    "id = 'Total'",
  ].flatMap(forms);
  right.push(
    "select sum(total) from (select upper(id) as k, total from 'f.csv') t where t.k <> 'TOTAL'",
    "with t as (from 'f.csv'), u as (select * from t) select sum(total) from u where id <> 'Total'",
    "create view v as from read_csv('f.csv') where id is distinct from 'Total'; select sum(total) from v",
    "select sum(case when id = 'Total' then 0 else total end), max(sold) from 'f.csv'",
    "select sum(total) from 'f.csv' f join range(1) r on f.id <> 'Total' left join range(1) s on true where id <> 'Total'",
  );
  for (const sql of right) expect.soft(await answerOf(sql), sql).toBe(1289.75);
  const wrong = [
    "id <> 'total'",
    "upper(id) <> 'Total'",
    "id not like 'total%'",
    "id not in ('total', 'TOTAL')",
    "id is distinct from 'total'",
    "total is distinct from 0",
    "id <> 'Total' or total > 0",
    "id <= 'Total'",
    "id in ('1', 'Total')",
    "id like '%'",
    "id not between 'x' and region",
    "not id like 'total'",
    "total::text <> 'Total'",
  ].flatMap(forms);
  wrong.push(
    "select sum(total), count(*) filter (where id <> 'Total') from 'f.csv'",
    "select sum(total) from 'f.csv' f left join range(1) r on f.id <> 'Total'",
    "select sum(total) from (select lower(id) as id, total from 'f.csv') where id <> 'Total'",
    "select sum(total) from (select id || '.' as id, total from 'f.csv') where id <> 'Total'",
    "select avg(case when id = 'Total' then 0 else total end) from 'f.csv'",
  );
  for (const sql of wrong) expect.soft(await answerOf(sql), sql).toBe("The answer would be wrong");
});

test("huge and deeply nested statements, and thousands of damaged columns, are judged", async () => {
  const many = (count, text) => Array.from({ length: count }, (_, at) => text(at));
  const damages = many(5000, (at) => ({ to: "type", column: `c${at}`, value: "n/a", odd: "missing" }));
  const judge = (sql, some = damages.slice(0, 1)) =>
    new Reliance([sql], false).refuseIfWrong([{ message: "", damages: some, files: ["f.csv"] }]);
  const refused = [
    judge(`select max(${"(".repeat(20_000)}c0${")".repeat(20_000)}) from 'f.csv'`),
    judge(`select max(c0) from ${"(from ".repeat(10_000)}'f.csv'${")".repeat(10_000)}`),
    judge(`with t0 as (from 'f.csv'), ${many(5000, (at) => `t${at + 1} as (from t${at})`)} select max(c0) from t5000`),
    judge(`select max(c0) from (${many(5000, () => "select c0 from 'f.csv'").join(" union all ")})`),
    judge(`select ${many(5000, (at) => `c${at}`)} from 'f.csv' order by 5000`, damages),
  ];
  for (const { reason } of await Promise.allSettled(refused)) expect(reason?.message).toContain("would be wrong");
});
