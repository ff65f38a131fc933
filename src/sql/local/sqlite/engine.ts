import { HawserError } from "../../../core/errors.js";
import type { CreateEngine } from "../helper/engine.js";

export const createSqlite: CreateEngine = () => Promise.reject(new HawserError("ENGINE_MISSING", "Not built yet."));
