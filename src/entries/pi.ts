// Reaching the same modules as "hawser" keeps them in one built file, so that importing it stays quick.
import "./index.js";

export {
  type BashOperations,
  type BashOperationsOptions,
  createBashOperations,
  type ExecOptions,
} from "../adapters/pi.js";
