import type { Connection } from "@duckdb/node-bindings";
import { identifier, literal } from "../../../quote.js";
import { queryRows } from "../results.js";
import type { Damage, FileLayout } from "./damage.js";

/** A way to read one file, which grows as the causes of a misread are found. */
export class Reading {
  readonly file: string;
  readonly options: Map<string, string>;
  /** One sentence for each thing that DuckDB's own guess gets wrong. */
  readonly causes: string[] = [];
  /** What the causes do to the table. A cause that is only a suspicion has none. */
  readonly damages: Damage[] = [];
  /** What the user should know about the call. */
  readonly remarks: string[] = [];
  /** The texts that are to be read as NULL. */
  readonly nulls = new Set<string>();
  /** The columns that are read as text, each with the expression that converts it. */
  readonly conversions = new Map<string, string>();
  readonly conditions: string[] = [];
  /** The columns that must no longer be text, each with the number of values that it must have in the sample. */
  readonly typed = new Map<string, number>();
  /** Other meanings that the file may have, each as the options that differ. */
  readonly alternatives: { meaning: string; options: [string, string][] }[] = [];
  /** The file has a fault that a call could only hide. */
  isFaulty = false;
  /** The file has no rows, which matters only if the statement fails. */
  isEmpty = false;
  /** It is known only if DuckDB finds the file's header and delimiter. */
  layout: FileLayout | undefined;

  constructor(file: string, options: ReadonlyMap<string, string>) {
    this.file = file;
    this.options = new Map(options);
  }

  addCause(sentence: string, damage: Damage): void {
    this.causes.push(sentence);
    this.damages.push(damage);
  }

  /** The text to put after FROM. */
  call(changed: [string, string][] = [], reader = "read_csv"): string {
    const options = new Map([...this.options, ...changed]);
    if (this.nulls.size > 0) {
      const given = options.get("nullstr")?.replace(/^\[(.*)\]$/s, "$1") ?? "''";
      options.set("nullstr", `[${[given, ...[...this.nulls].map(literal)].join(", ")}]`);
    }
    const converted = [...this.conversions];
    if (converted.length > 0) {
      const given = options.get("types")?.slice(1, -1) ?? [];
      options.set("types", `{${[given, converted.map(([name]) => `${literal(name)}: 'VARCHAR'`)].flat().join(", ")}}`);
    }
    const scan = `${reader}(${[literal(this.file), ...[...options].map((option) => option.join(" = "))].join(", ")})`;
    const list = converted.map(([name, expression]) => `${expression} as ${identifier(name)}`).join(", ");
    const where = this.conditions.length > 0 ? ` where ${this.conditions.join(" and ")}` : "";
    return list || where ? `(${list && `select * replace (${list}) `}from ${scan}${where})` : scan;
  }

  /** The call as hawser itself runs it, where no macro of the database may take the reader's place. */
  trial(changed: [string, string][] = []): string {
    return this.call(changed, "system.main.read_csv");
  }

  /** The name and the type of each column. */
  async columns(connection: Connection): Promise<{ name: string; type: string }[]> {
    const rows = await queryRows(connection, `describe from ${this.trial()}`);
    return rows.map(([name = "", type = ""]) => ({ name, type }));
  }
}
