const ARRAYS = {
  f32: Float32Array, f64: Float64Array, f16: Uint16Array, bf16: Uint16Array, bool: Uint8Array,
  i8: Int8Array, i16: Int16Array, i32: Int32Array, i64: BigInt64Array,
  u8: Uint8Array, u16: Uint16Array, u32: Uint32Array, u64: BigUint64Array,
};
const OPERATIONS = {
  add: (a, b) => a + b, sub: (a, b) => a - b, mul: (a, b) => a * b, max: Math.max,
  div: (a, b) => (b === 0 ? 0 : Math.floor(a / b)),
};
// `f32x4.relaxed_madd` and `f64x2.relaxed_madd`, each as long as the call that it replaces.
const RELAXED = [[0xfd, 0x85, 0x02, 1, 1, 1], [0xfd, 0x87, 0x02, 1, 1, 1]];
const OUT_OF_BOUNDS = 6001;
const OUT_OF_MEMORY = 6004;
const fusedLibraries = new WeakSet();

export class MindError extends Error {
  constructor(code, message) {
    super(`error[E${code}]: ${message}`);
    this.code = code;
  }
}

export const isFused = (library) => fusedLibraries.has(library);

export async function load({ source = beside(), print = console.log, fused = true } = {}) {
  const bytes = await read(source);
  const sections = customSections(bytes);
  if (!sections.has("mind.entries")) throw new TypeError("this is not a library from `mindc --emit=shared`");
  const quick = fused ? await startFused(bytes, sections.get("mind.fused"), print) : undefined;
  const machine = quick ?? (await Machine.start(bytes, print));
  const entries = JSON.parse(new TextDecoder().decode(sections.get("mind.entries")));
  const library = Object.fromEntries(entries.map((entry) => [entry.name, (inputs = {}) => machine.call(entry, inputs)]));
  if (quick) fusedLibraries.add(library);
  return library;
}

// The bytes are the loader's own, so it may change them.
async function read(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  if (source instanceof ArrayBuffer) return new Uint8Array(source.slice(0));
  if (globalThis.process?.versions?.node && !(source instanceof Response) && !/^(https?|data|blob):/.test(source)) {
    const { readFile } = await import(/* webpackIgnore: true */ "node:fs/promises");
    return readFile(/^file:/.test(source) ? new URL(source) : source);
  }
  const response = source instanceof Response ? source : await fetch(source);
  if (!response.ok) throw new Error(`cannot load ${response.url}: status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

// They are needed before the module is compiled.
function customSections(bytes) {
  const sections = new Map();
  let at = 8;
  const number = () => {
    let value = 0;
    for (let unit = 1, byte = 128; byte >= 128; unit *= 128) value += ((byte = bytes[at++]) & 127) * unit;
    return value;
  };
  while (at < bytes.length) {
    const [kind, size] = [bytes[at++], number()];
    const end = at + size;
    if (kind === 0) {
      const length = number();
      sections.set(new TextDecoder().decode(bytes.subarray(at, at + length)), bytes.subarray(at + length, end));
    }
    at = end;
  }
  return sections;
}

// An engine may lack `relaxed_madd`, or round twice in it. The bytes are then left as they were.
async function startFused(bytes, list, print) {
  const calls = new Uint32Array(Uint8Array.from(list).buffer);
  const code = Uint8Array.from(bytes.subarray(0, (calls.at(-1) >>> 1) + RELAXED[0].length));
  for (const call of calls) bytes.set(RELAXED[call & 1], call >>> 1);
  const machine = await Machine.start(bytes, print).catch(() => undefined);
  const roundsOnce = (type, step) => machine.exports[`js.fma.${type}`](1 + step, 1 - step, -1) === -step * step;
  if (machine && roundsOnce("f32", 2 ** -23) && roundsOnce("f64", 2 ** -52)) return machine;
  bytes.set(code);
}

class Machine {
  static async start(bytes, print) {
    const [machine, decoder] = [new Machine(), new TextDecoder()];
    const text = (address, length) => decoder.decode(machine.view(Uint8Array, address, length), { stream: true });
    // By file descriptor.
    const streams = { 1: { line: "", print }, 2: { line: "", print: (line) => console.error(line) } };
    const mind = {
      fail: (address, length) => void (machine.message = text(address, length)),
      print(file, address, length) {
        const stream = streams[file];
        const lines = (stream.line + text(address, length)).split("\n");
        stream.line = lines.pop();
        lines.forEach((each) => stream.print(each));
      },
    };
    machine.endLine = () => Object.values(streams).forEach((it) => (it.line && it.print(it.line), (it.line = "")));
    machine.exports = (await WebAssembly.instantiate(bytes, { mind })).instance.exports;
    return machine;
  }

  // It lasts until the memory next grows.
  view(Type, address, length) {
    return new Type(this.exports.memory.buffer, Number(address), Number(length));
  }

  allocate(sizes, blocks) {
    const starts = [];
    const total = sizes.reduce((start, size) => (starts.push(start), start + Math.ceil(size / 64) * 64), 0);
    const block = total < 2 ** 32 ? this.exports["js.allocate"](BigInt(total)) : 0n;
    if (!block) throw new MindError(OUT_OF_MEMORY, `out of memory: cannot allocate ${total} bytes`);
    blocks.push(block);
    return starts.map((start) => block + BigInt(start));
  }

  run(name, words, address) {
    this.view(BigInt64Array, address, words.length).set(words);
    let status;
    try {
      status = this.exports[name](address);
    } catch (error) {
      this.isBroken = true;
      throw error instanceof RangeError ? new MindError(OUT_OF_MEMORY, "stack overflow: the recursion is too deep") : error;
    } finally {
      this.endLine();
    }
    if (status !== 0) throw new MindError(status, this.message);
  }

  call(entry, inputs) {
    if (this.isBroken) throw new Error("an earlier call was cut short: load the library again");
    const tensors = tensorsOf(entry, inputs);
    const [dims, blocks] = [dimensionsOf(entry, tensors).map(BigInt), []];
    try {
      const results = this.compute(entry, dims, tensors, blocks);
      if (results.length <= 1) return results[0];
      const isTuple = entry.results.every((port, nth) => port.name === `out${nth}`);
      return isTuple ? results : Object.fromEntries(entry.results.map((port, nth) => [port.name, results[nth]]));
    } finally {
      blocks.forEach((block) => this.exports["js.free"](block));
    }
  }

  // The arguments are those of the C interface, each in a word.
  compute({ name, results }, dims, tensors, blocks) {
    const axes = results.flatMap((port) => port.shape).length;
    const sizes = [8 * (dims.length + tensors.length + 2 * results.length + 1), 8 * axes];
    const [args, extents, ...given] = this.allocate([...sizes, ...tensors.map(({ data }) => data.byteLength)], blocks);
    const params = tensors.map(({ data, shape }, nth) => {
      this.view(data.constructor, given[nth], data.length).set(data);
      return shape.length ? given[nth] : this.view(BigInt64Array, given[nth], 1)[0];
    });
    this.run(`js.shapes.${name}`, [...dims, extents], args);
    let next = extents;
    const places = results.map(({ dtype, shape }) => {
      const own = next;
      next += BigInt(8 * shape.length);
      const readShape = () => Array.from(this.view(BigInt64Array, own, shape.length), Number);
      return { Type: ARRAYS[dtype], own, readShape, isOpen: readShape().includes(-1) };
    });
    const bytes = ({ Type, readShape, isOpen }) => (isOpen ? 8 : countOf(readShape()) * Type.BYTES_PER_ELEMENT);
    const rooms = this.allocate(places.map(bytes), blocks);
    const words = places.flatMap(({ own, isOpen }, nth) => (isOpen ? [rooms[nth], own] : [rooms[nth]]));
    this.run(`js.call.${name}`, [...dims, ...params, ...words], args);
    return places.map(({ Type, readShape, isOpen }, nth) => {
      const [shape, address] = [readShape(), isOpen ? this.view(BigInt64Array, rooms[nth], 1)[0] : rooms[nth]];
      if (isOpen) blocks.push(address);
      return { data: this.view(Type, address, countOf(shape)).slice(), shape };
    });
  }
}

const countOf = (shape) => shape.reduce((count, extent) => count * extent, 1);

function tensorsOf({ name, params }, inputs) {
  const stray = Object.keys(inputs).find((key) => !params.some((port) => port.name === key));
  if (stray !== undefined) throw new TypeError(`${name}() has no parameter \`${stray}\``);
  return params.map((port, nth) => {
    let value = Object.hasOwn(inputs, port.name) ? inputs[port.name] : undefined;
    if (port.name === "random_seed" && nth === params.length - 1) value ??= Math.floor(Math.random() * 2 ** 53);
    const refuse = (problem) => new TypeError(`${name}(): \`${port.name}\` ${problem}`);
    if (value === undefined || value === null) throw refuse("needs a value");
    const { data, shape } = typeof value === "object" ? value : { data: [value], shape: [] };
    const isShape = Array.isArray(shape) && shape.every((extent) => Number.isSafeInteger(extent) && extent >= 0);
    if (!isShape || data?.length !== countOf(shape)) throw refuse("needs `{ data, shape }`, with as many elements as the shape has");
    return { data: converted(data, port.dtype, refuse), shape };
  });
}

function converted(data, dtype, refuse) {
  const Type = ARRAYS[dtype];
  if (data.constructor === Type && dtype !== "bool") return data;
  if (dtype.endsWith("f16")) throw refuse(`needs the bits of its \`${dtype}\` elements, in a Uint16Array`);
  const [elements, isFloat] = [new Type(data.length), dtype.startsWith("f")];
  for (let at = 0; at < data.length; at++) {
    const value = typeof data[at] === "boolean" ? Number(data[at]) : data[at];
    let fits = typeof value === "bigint" || (isFloat ? typeof value === "number" : Number.isInteger(value));
    if (fits) {
      elements[at] = typeof elements[at] === "bigint" ? BigInt(value) : Number(value);
      fits = isFloat ? Number.isFinite(elements[at]) === Number.isFinite(Number(value)) : elements[at] == value;
    }
    if (!fits || (dtype === "bool" && value > 1)) throw refuse(`cannot hold ${String(value)} as \`${dtype}\``);
  }
  return elements;
}

// NaN while a dimension in it is unknown.
function evaluate(dim, known) {
  if (typeof dim === "number") return dim;
  return dim.op ? OPERATIONS[dim.op](...dim.args.map((arg) => evaluate(arg, known))) : known[dim.dim];
}

// Guesses the one unknown dimension in `dim`.
function solve(dim, extent, known) {
  if (!Number.isNaN(evaluate(dim, known)) || !Number.isFinite(extent)) return;
  if (!dim.op) return void (known[dim.dim] = Math.max(extent, 0));
  const [a, b] = dim.args.map((arg) => evaluate(arg, known));
  const [unknown, other] = Number.isNaN(a) ? [dim.args[0], b] : [dim.args[1], a];
  const rest = { add: extent - other, sub: Number.isNaN(a) ? extent + b : a - extent, mul: Math.floor(extent / other) };
  solve(unknown, rest[dim.op], known);
}

// The compiled code sees only these and addresses, so every extent is checked here.
function dimensionsOf({ name, dims, params }, tensors) {
  const known = dims.map(() => NaN);
  for (let round = 0; round < dims.length && known.includes(NaN); round++) {
    params.forEach((port, nth) => port.shape.forEach((dim, axis) => solve(dim, tensors[nth].shape[axis], known)));
  }
  params.forEach((port, nth) => {
    const wanted = port.shape.map((dim) => evaluate(dim, known)).map((extent) => (Number.isNaN(extent) ? "?" : extent));
    if (String(wanted) !== String(tensors[nth].shape)) {
      const shapes = `needs shape [${wanted.join(", ")}], but has [${tensors[nth].shape.join(", ")}]`;
      throw new MindError(OUT_OF_BOUNDS, `${name}(): \`${port.name}\` ${shapes}`);
    }
  });
  return known;
}
