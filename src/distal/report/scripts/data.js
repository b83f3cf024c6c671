// The page's data, as packing.py and cells.py wrote it, and the text of its cells.

const ARRAYS = { int32: Int32Array, float32: Float32Array, float64: Float64Array };

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/** Undo the packing in which all first bytes come first. */
function interleaved(planes, Kind) {
  const width = Kind.BYTES_PER_ELEMENT, count = planes.length / width;
  const words = new Int32Array(planes.length / 4), stride = width / 4;
  for (let word = 0; word < stride; word++) {
    const [a, b, c, d] = [0, 1, 2, 3].map((byte) => planes.subarray((4 * word + byte) * count));
    for (let at = 0; at < count; at++) words[at * stride + word] = a[at] | b[at] << 8 | c[at] << 16 | d[at] << 24;
  }
  return new Kind(words.buffer);
}

async function inflated({ packed, bytes, divisor = 1 }) {
  const inflater = new DecompressionStream("deflate"), writer = inflater.writable.getWriter();
  writer.write(fromBase64(bytes));
  writer.close();
  const content = new Response(inflater.readable);
  if (packed === "json") return content.json();
  const stored = interleaved(new Uint8Array(await content.arrayBuffer()), ARRAYS[packed]);
  return divisor === 1 ? stored : new Float64Array(stored).map((value) => value / divisor);
}

async function unpacked(value) {
  if (value.packed) return inflated(value);
  const parts = Object.entries(value).filter(([, part]) => part && typeof part === "object");
  await Promise.all(parts.map(async ([name, part]) => value[name] = await unpacked(part)));
  return value;
}

export const data = await unpacked(JSON.parse(document.getElementById("data").textContent));

/** Round to significant digits, but keep every digit before the point. */
export function rounded(value, digits) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "" : value > 0 ? "inf" : "-inf";
  const size = Math.abs(value);
  return size >= 10 ** digits && size < 1e16 ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

/** A cell as the page shows it. A gap is empty. */
export function cellText(column, row) {
  if (column.texts) return column.texts[column.codes[row]] ?? "";
  const value = column.numbers[row];
  return Number.isFinite(value) && column.places !== undefined ? value.toFixed(column.places) : rounded(value, 6);
}

/** A cell as a file should hold it: with every digit, and with nothing that a spreadsheet would run. */
export function cellField(column, row) {
  if (column.texts) return column.fields[column.codes[row]] ?? cellText(column, row);
  const value = column.numbers[row];
  if (!Number.isFinite(value)) return value < 0 ? "'-inf" : rounded(value);
  for (let digits = 6; column.single && digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

export const rowName = (row) => cellText(data.label, row);
export const shortRowName = (row) => data.shortNames[row] ?? rowName(row);

/** A row's neighbours, the nearest first. */
export function neighboursOf(row) {
  const { count, rows, distances } = data.neighbours;
  const all = Array.from({ length: count }, (_, rank) => row * count + rank);
  return all.filter((at) => rows[at] >= 0).map((at) => ({ row: rows[at], distance: distances[at] }));
}

/** The positions from 0 up to `length` for which a test holds. */
export function where(length, test) {
  const found = [];
  for (let at = 0; at < length; at++) if (test(at)) found.push(at);
  return found;
}

/** The least and greatest finite values. */
export function rangeOf(numbers) {
  let low = Infinity, high = -Infinity;
  for (const value of numbers) {
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low > high ? [0, 1] : [low, high];
}

/** Wrap a function of an object, so that it is worked out once for each. */
export function remembered(work) {
  const known = new WeakMap();
  return (key) => known.get(key) ?? known.set(key, work(key)).get(key);
}
