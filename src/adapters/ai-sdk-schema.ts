export interface ShellToolInput {
  command: string;
  timeoutSeconds?: number | undefined;
}

type Checked = { value: ShellToolInput } | { issues: { message: string; path?: string[] }[] };

/** A Standard Schema with its JSON Schema, which the AI SDK takes from any vendor. */
export interface InputSchema {
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => Checked;
    readonly jsonSchema: Record<"input" | "output", () => Record<string, unknown>>;
    readonly types?: { input: ShellToolInput; output: ShellToolInput };
  };
}

export function inputSchema(defaultTimeoutMs: number): InputSchema {
  const fallback = defaultTimeoutMs === Infinity ? "none" : defaultTimeoutMs / 1000;
  // A new object each time, because the SDK changes it.
  const json = () => ({
    type: "object",
    properties: {
      command: { type: "string", description: "A bash script." },
      timeoutSeconds: { type: "number", description: `When to stop it. Default: ${fallback}.` },
    },
    required: ["command"],
    additionalProperties: false,
  });
  return { "~standard": { version: 1, vendor: "hawser", validate, jsonSchema: { input: json, output: json } } };
}

function validate(value: unknown): Checked {
  const { command, timeoutSeconds, ...others }: Record<string, unknown> = Object(value);
  if (typeof command !== "string") return refuse("command", "must be a string");
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) return refuse(unknown, "is unknown. Known: command, timeoutSeconds");
  if (timeoutSeconds == null) return { value: { command } };
  if (typeof timeoutSeconds === "number" && timeoutSeconds >= 0) return { value: { command, timeoutSeconds } };
  return refuse("timeoutSeconds", "must be a number, 0 or more");
}

function refuse(name: string, why: string): Checked {
  return { issues: [{ message: `${name} ${why}.`, path: [name] }] };
}
