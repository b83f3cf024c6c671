// The search box: words, "phrases", and comparisons such as mass>4000. A row must match all of them.
import { data, remembered, rounded } from "./data.js";

const QUERY_PARTS = /("[^"]*"|[^\s"=<>!]+)\s*(<=|>=|!=|=|<|>)\s*("[^"]*"|[^\s"]+)|"[^"]*"|\S+/g;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/;
// Scripts that put no spaces between words, and symbols, may start anywhere in a cell.
const UNSPACED =
  /^([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]|[^\p{L}\d])/u;
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ", "’": "'" };
const COMPARISONS = {
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "<=": (a, b) => a <= b,
  ">=": (a, b) => a >= b,
};

/** Text without its case or accents. */
function folded(text) {
  const lower = text.toLowerCase();
  if (!/[^ -~]/.test(lower)) return lower;
  const bare = lower.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "");
  return bare.replace(/[^ -~]/g, (letter) => PLAIN_LETTERS[letter] ?? letter);
}

export const foldedTexts = remembered((column) => column.texts.map(folded));
const unquoted = (text) => folded(text.replace(/^"|"$/g, ""));
const asNumber = (text) => NUMBER.test(text) ? Number(text) : { inf: Infinity, "-inf": -Infinity }[text] + 0;

/** Long numbers are shown to six digits, and are found by those too. */
const looksLike = (value, number) =>
  value === number || (Math.abs(value / number - 1) < 1e-5 && Math.fround(rounded(value, 6)) === Math.fround(number));

function markTexts(found, column, test) {
  const hits = foldedTexts(column).map((text, code) => test(text, code)), { codes } = column;
  if (hits.includes(true)) { for (let row = 0; row < data.n; row++) if (hits[codes[row]]) found[row] = 1; }
}

function markNumbers(found, { numbers, single }, compare, number) {
  const value = single ? Math.fround(number) : number;
  for (let row = 0; row < data.n; row++) {
    if (compare(numbers[row], value) && !Number.isNaN(numbers[row])) found[row] = 1;
  }
}

/** The rows that have a term as a whole word or, if none has, as the start of one. A number is always whole. */
function rowsWith(term) {
  const found = new Uint8Array(data.n), number = asNumber(term), isNumber = !Number.isNaN(number);
  const literal = term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const start = /^\d/.test(term) ? "(?<!\\d\\.?)" : UNSPACED.test(term) ? "" : "(?<!\\p{L})";
  const end = /\d$/.test(term) ? "(?!\\.?\\d)" : UNSPACED.test(term) ? "" : "(?!\\p{L})";
  for (const ending of isNumber ? [end] : [end, ""]) {
    const pattern = new RegExp(start + literal + ending, "u");
    for (const column of [data.label, ...data.columns]) {
      if (isNumber && column.numbers) {
        markNumbers(found, column, column.places === undefined ? looksLike : COMPARISONS["="], number);
      } else if (column.texts) markTexts(found, column, (text) => pattern.test(text));
    }
    if (found.includes(1)) break;
  }
  return found;
}

function rowsComparing(column, operator, term) {
  const found = new Uint8Array(data.n), compare = COMPARISONS[operator], number = asNumber(term);
  const level = column.ranks ? foldedTexts(column).indexOf(term) : -1;
  if (column.numbers && !Number.isNaN(number)) markNumbers(found, column, compare, number);
  else if (level >= 0) markTexts(found, column, (_, code) => compare(column.ranks[code], column.ranks[level]));
  else if (column.texts) markTexts(found, column, (text) => compare(text, term));
  return found;
}

/** For each part of a query, a flag for each row. */
export function searched(query, columns) {
  return [...query.matchAll(QUERY_PARTS)].filter(([whole]) => unquoted(whole)).map(([whole, name, operator, term]) => {
    const column = operator && columns.find((each) => folded(each.name) === unquoted(name));
    return column ? rowsComparing(column, operator, unquoted(term)) : rowsWith(unquoted(whole));
  });
}
