// With this import, the bundler keeps the modules of "hawser" in one file, which loads faster than several.
import "./index.js";

export { HawserError } from "../core/errors.js";
export { createTools } from "../tools/create-tools.js";
export type {
  AgentToolOptions,
  BeforeCall,
  CallDecision,
  ExecuteOptions,
  PendingCall,
  Tool,
  ToolAnnotations,
  ToolDatabase,
  ToolGroup,
  ToolInputSchema,
  Toolkit,
  ToolkitOptions,
  ToolReply,
} from "../tools/types.js";
