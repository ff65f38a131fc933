// Imports nothing else, so the package pays for every built-in module that it needs.
const start = performance.now();
await import(process.argv[2]);
const ms = performance.now() - start;
console.log(ms);
