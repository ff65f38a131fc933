// Imports no built-in module, so the package pays for every one that it needs.
import { loadPeer } from "../../tools/peers/load.js";

const name = process.argv[2];
const start = performance.now();
await (name === "hawser" ? import(name) : loadPeer(name));
const ms = performance.now() - start;
console.log(ms);
