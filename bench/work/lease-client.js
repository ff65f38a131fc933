// Arguments: a statement, and on how many connections to run it. Waits to be killed.
import { open } from "hawser/sql";

const [sql, count] = process.argv.slice(2);
await Promise.all(Array.from({ length: Number(count) }, async () => (await open(process.env.DB)).query(sql)));
