// An `Encoding`, as the runs that a View draws: its tokens, or its pieces.

import { ordered } from "./cells.js";
import { counted, element, number } from "./dom.js";
import { marked } from "./marks.js";

const MOST_ROWS = 12;
const MOST_BYTES = 24;
const strictly = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function tokenRuns(text, encoding, model, budget) {
  const specials = new Set(Object.values(model.special_tokens));
  const bytesOf = (run) => Uint8Array.from(atob(encoding.token_bytes[run]), (c) => c.charCodeAt());
  const row = (run) => {
    const bytes = bytesOf(run);
    const spelling = element("span.spelling", marked(spell(bytes)));
    return [number(run + 1), spelling, element("b", String(encoding.ids[run])), hex(bytes)];
  };
  const over = number(encoding.ids.length - budget);
  return {
    text,
    ...ordered(encoding),
    budget,
    budgetLabel: `The budget of ${number(budget)} ends here: ${over} over`,
    nameOf: (run) => spell(bytesOf(run)),
    isSpecial: (run) => specials.has(encoding.ids[run]),
    explain: (first, next) => table(["#", "token", "id", "bytes"], first, next, row),
  };
}

/** A model can change a text before it splits it. Then pieces cannot be matched with tokens. */
export function pieceRuns(tokens, pieces) {
  const text = pieces.join("");
  let length = 0;
  const ends = Uint32Array.from(pieces, (piece) => (length += piece.length));
  const starts = ends.map((end, run) => end - pieces[run].length);
  const isSame = text === tokens.text;
  const tokensIn = (run) =>
    tokens.ends.filter((end, at) => end > starts[run] && tokens.starts[at] < ends[run]).length;
  const row = (run) => [
    number(run + 1),
    element("span.spelling", marked(pieces[run].slice(0, 80))),
    isSame ? counted(tokensIn(run), "token") : "",
  ];
  const firstOver = isSame ? ends.findIndex((end) => end > tokens.starts[tokens.budget]) : -1;
  return {
    text,
    starts,
    ends,
    budget: firstOver < 0 ? Infinity : firstOver,
    budgetLabel: tokens.budgetLabel,
    nameOf: () => "",
    isSpecial: () => false,
    explain: (first, next) => table(["#", "piece", ""], first, next, row),
  };
}

function table(headings, first, next, row) {
  const line = (tag, cells) =>
    element(
      "tr",
      cells.map((cell) => element(tag, cell)),
    );
  const length = Math.min(next - first, MOST_ROWS);
  const rest = next - first - length;
  return element(
    "table",
    line("th", headings),
    Array.from({ length }, (_, at) => line("td", row(first + at))),
    rest && element("caption", `and ${number(rest)} more`),
  );
}

/** Bytes that are not a whole character are written like `\xf0`. */
function spell(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; ) {
    const size = Math.max(1, Math.clz32(~(bytes[at] << 24)));
    try {
      text += strictly.decode(bytes.subarray(at, at + size));
      at += size;
    } catch {
      text += `\\x${bytes[at++].toString(16)}`;
    }
  }
  return text;
}

function hex(bytes) {
  const shown = [...bytes.subarray(0, MOST_BYTES)].map((b) => b.toString(16).padStart(2, "0"));
  return shown.join(" ") + (bytes.length > MOST_BYTES ? ` … ${number(bytes.length)} in all` : "");
}
