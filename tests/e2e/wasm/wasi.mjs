// Runs a WASI executable, with this folder and the root open to it.
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { WASI } from "node:wasi";

// Node may crash when it collects garbage inside a fast call of WASI: nodejs/node#46777.
setFlagsFromString("--no-turbo-fast-api-calls");

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, preopens: { ".": ".", "/": "/" }, returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync(args[0]), { wasi_snapshot_preview1: wasi.wasiImport });
process.exitCode = wasi.start(instance);
