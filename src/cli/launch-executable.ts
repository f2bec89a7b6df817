// The start of the single executable. Bun puts a path inside the file where Node has the command's own, and the
// command's name tells `kubectl trueup` from `trueup`.
process.argv[1] = process.argv0;
await import("./main.js");

export {};
