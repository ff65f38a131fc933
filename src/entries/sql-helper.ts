// The SQL helper is one CommonJS file, because every local query waits for it to load.
import { takeRole } from "../programs/command.js";
import { sendHandshake } from "../programs/handshake.js";
import { main } from "../sql/local/helper/main.js";

sendHandshake(takeRole().role);
void main();
