// Splitting the text into segments, which are translated and cached separately. A segment is
// usually a sentence. Where a boundary is uncertain we do not split, since the server does that too.

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\u3000-\u303f\uff01-\uff65]/u;
const CODE = /^[ \t]*(```|~~~)[^]*?^[ \t]*\1|<(pre|script|style)\b[^]*?<\/\2>|<!--[^]*?-->/gim;
const QUOTING = /^[ \t]*(?:> ?)*[ \t]*/;
const LIST_ITEM = /^(?:[-*+•–—#|<]|\(?(?:\d{1,3}|[a-z])[.)]\s|[\p{L}-]+: )/u;
const SENTENCE_END = /\p{Sentence_Terminal}+["”’»)]*[ \t]+(?=["“¿¡]?[\p{Lu}\p{Lo}])|[。！？]+(?=\p{L})/gu;
const POSSIBLE_END = /\p{Sentence_Terminal}+["”’»)]*(?=\s)|[。！？]+[」』”]*/gu;
const ABBREVIATION = /(?:^|[\s(])(?:\p{Lu}\p{Ll}{0,2}|Prof|\p{L}|vs|\d{1,2}|\S*\.\p{L}{1,2})\.\s+$/u;
const MIN_WRAP_WIDTH = 50;  // characters

function spaceBetween(before, after) {
  return UNSPACED.test(before.slice(-1)) && UNSPACED.test(after.slice(0, 1)) ? "" : " ";
}

// Whether `line` was hard-wrapped, so that its sentence continues on the `next` line.
// `width` is the length of the longest line in the paragraph.
function isWrapped(line, next, width) {
  const [quoting, nextQuoting] = [line, next].map((text) => text.match(QUOTING)[0]);
  const words = line.slice(quoting.length).trim();
  const nextWords = next.slice(nextQuoting.length);
  if (!words || !nextWords.trim() || LIST_ITEM.test(nextWords) || /[\t|]/.test(words)) return false;
  if (quoting.replace(/\s/g, "") !== nextQuoting.replace(/\s/g, "")) return false;
  if (/[\p{Sentence_Terminal}:]["”’»)]*$/u.test(words) && !ABBREVIATION.test(words + " ")) return false;
  const isFull = width >= MIN_WRAP_WIDTH && line.length + nextWords.split(" ")[0].length >= 0.85 * width;
  return isFull || (/^\p{Ll}/u.test(nextWords) && words.split(" ").length > 2);
}

// Returns the lines of `text`, each with the offsets of its characters in the whole input, in which
// `text` starts at `offset`. If `join` is true, hard-wrapped lines are joined.
function linesOf(text, offset, join) {
  const lines = [];
  for (const paragraph of text.split(/\n(?=[> \t]*\n)/)) {
    const typedLines = paragraph.split("\n");
    const width = Math.max(...typedLines.map((line) => line.length));
    typedLines.forEach((line, n) => {
      const offsets = Array.from({length: line.length}, (_, index) => offset + index);
      offset += line.length + 1;
      if (!(join && n && isWrapped(typedLines[n - 1], line, width))) return lines.push({text: line, offsets});
      const last = lines.at(-1);
      const skipped = line.match(QUOTING)[0].length;
      last.text = last.text.trimEnd();
      last.offsets.length = last.text.length;
      const space = spaceBetween(last.text, line.slice(skipped));
      last.text += space + line.slice(skipped);
      last.offsets.push(...(space ? [offsets[0] - 1] : []), ...offsets.slice(skipped));
    });
  }
  return lines;
}

// Whether `text` has an unclosed quotation mark, bracket, tag or emphasis.
function hasUnclosedDelimiter(text) {
  const count = (pattern) => (text.match(pattern) ?? []).length;
  return count(/["“”„«»]/g) % 2 || count(/[(\[]|<\w/g) > count(/[)\]]|<\/|\/>/g) || count(/[*`]+/g) % 2;
}

// Returns the segments of `text`. Each has its `text`, the `offsets` of its characters in the input,
// and the whitespace or code `before` it, which is copied. The last segment has no text.
function segmentsOf(text, join) {
  const segments = [];
  let before = "";
  const add = (part, offsets) => {
    const start = part.length - part.trimStart().length;
    if (!part.trim()) return before += part;
    segments.push({before: before + part.slice(0, start), text: part.trim(), offsets: offsets.slice(start)});
    before = part.slice(part.trimEnd().length);
  };
  const addProse = (start, end) => linesOf(text.slice(start, end), start, join).forEach((line, n) => {
    if (n) before += "\n";
    let position = 0;
    for (const match of line.text.matchAll(SENTENCE_END)) {
      const stop = match.index + match[0].length;
      const sentence = line.text.slice(position, stop);
      if (ABBREVIATION.test(sentence.slice(-40)) || hasUnclosedDelimiter(sentence)) continue;
      add(sentence, line.offsets.slice(position, stop));
      position = stop;
    }
    add(line.text.slice(position), line.offsets.slice(position));
  });
  let position = 0;
  for (const code of text.matchAll(CODE)) {
    addProse(position, code.index);
    before += code[0];
    position = code.index + code[0].length;
  }
  addProse(position, text.length);
  return [...segments, {before, text: "", offsets: []}];
}

// Returns the `segments` of the whole sentences within the first `limit` characters of `text`, and
// the offset where they `end`. A truncated sentence could mislead, as $1,250 does for $1,250,000.
function segmentsWithin(text, limit, join) {
  const maxOffset = Array.from(text.slice(0, 2 * limit)).slice(0, limit).join("").length;  // in UTF-16 units
  // Read past the limit, because the text after a punctuation mark shows whether it ends a sentence.
  const start = text.slice(0, 2 * maxOffset).toWellFormed();
  const segments = segmentsOf(start, join);
  const endOf = (segment, length = segment.text.length) => segment.offsets[length - 1] + 1;
  const first = segments.findIndex((segment) => endOf(segment) > maxOffset);
  if (first < 0) return {segments, end: start.length};
  const crossing = segments[first];  // it may hold several sentences, as in a quotation
  const length = Array.from(crossing.text.matchAll(POSSIBLE_END), (match) => match.index + match[0].length)
    .findLast((stop) => endOf(crossing, stop) <= maxOffset && !ABBREVIATION.test(crossing.text.slice(0, stop).slice(-40) + " "));
  const kept = segments.slice(0, first);
  if (length) kept.push({...crossing, text: crossing.text.slice(0, length)});
  return {segments: kept, end: kept.length ? endOf(kept.at(-1)) : 0};
}
