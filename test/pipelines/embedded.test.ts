import { beforeEach, vi } from "vitest";
import { contract, TOKEN } from "./contract.js";

beforeEach(() => {
  vi.stubEnv("TEST_TOKEN", TOKEN);
  vi.stubEnv("TEST_TOKEN_COPY", `Bearer ${TOKEN}`);
});

contract(() => ({ where: {}, home: process.env.HAWSER_HOME, history: () => "" }));
