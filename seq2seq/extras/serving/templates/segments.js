// Cutting the text into segments, which are translated and remembered one by one. A segment is
// usually a sentence. In doubt it is left longer, since the server finds the sentences in it.

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\u3000-\u303f\uff01-\uff65]/u;
const CODE = /^[ \t]*(```|~~~)[^]*?^[ \t]*\1|<(pre|script|style)\b[^]*?<\/\2>|<!--[^]*?-->/gim;
const QUOTING = /^[ \t]*(?:> ?)*[ \t]*/;
const LIST_ITEM = /^(?:[-*+•–—#|<]|\(?(?:\d{1,3}|[a-z])[.)]\s|[\p{L}-]+: )/u;
const SENTENCE_END = /\p{Sentence_Terminal}+["”’»)]*[ \t]+(?=["“¿¡]?[\p{Lu}\p{Lo}])|[。！？]+(?=\p{L})/gu;
const POSSIBLE_END = /\p{Sentence_Terminal}+["”’»)]*(?=\s)|[。！？]+[」』”]*/gu;
const ABBREVIATION = /(?:^|[\s(])(?:\p{Lu}\p{Ll}{0,2}|Prof|\p{L}|vs|\d{1,2}|\S*\.\p{L}{1,2})\.\s+$/u;
const NARROWEST_WRAP = 50;  // characters

function spaceBetween(before, after) {
  return UNSPACED.test(before.slice(-1)) && UNSPACED.test(after.slice(0, 1)) ? "" : " ";
}

// Whether a program or a habit broke the line, and not its meaning. `width` is the paragraph's.
function isWrapped(line, next, width) {
  const [quoting, nextQuoting] = [line, next].map((text) => text.match(QUOTING)[0]);
  const words = line.slice(quoting.length).trim();
  const nextWords = next.slice(nextQuoting.length);
  if (!words || !nextWords.trim() || LIST_ITEM.test(nextWords) || /[\t|]/.test(words)) return false;
  if (quoting.replace(/\s/g, "") !== nextQuoting.replace(/\s/g, "")) return false;
  if (/[\p{Sentence_Terminal}:]["”’»)]*$/u.test(words) && !ABBREVIATION.test(words + " ")) return false;
  const isFull = width >= NARROWEST_WRAP && line.length + nextWords.split(" ")[0].length >= 0.85 * width;
  return isFull || (/^\p{Ll}/u.test(nextWords) && words.split(" ").length > 2);
}

// Each line of `text`, which starts at `offset`, with the place of each of its characters.
function linesOf(text, offset, join) {
  const lines = [];
  for (const paragraph of text.split(/\n(?=[> \t]*\n)/)) {
    const typedLines = paragraph.split("\n");
    const width = Math.max(...typedLines.map((line) => line.length));
    typedLines.forEach((line, n) => {
      const places = Array.from({length: line.length}, (_, index) => offset + index);
      offset += line.length + 1;
      if (!(join && n && isWrapped(typedLines[n - 1], line, width))) return lines.push({text: line, places});
      const last = lines.at(-1);
      const skipped = line.match(QUOTING)[0].length;
      last.text = last.text.trimEnd();
      last.places.length = last.text.length;
      const space = spaceBetween(last.text, line.slice(skipped));
      last.text += space + line.slice(skipped);
      last.places.push(...(space ? [places[0] - 1] : []), ...places.slice(skipped));
    });
  }
  return lines;
}

function isInsideMarks(text) {
  const count = (pattern) => (text.match(pattern) ?? []).length;
  return count(/["“”„«»]/g) % 2 || count(/[(\[]|<\w/g) > count(/[)\]]|<\/|\/>/g) || count(/[*`]+/g) % 2;
}

// Returns the segments of `text`: each has its `text`, the `places` of its characters in the whole,
// and what stands `before` it and is copied. The last has no text.
function segmentsOf(text, join) {
  const segments = [];
  let before = "";
  const add = (part, places) => {
    const start = part.length - part.trimStart().length;
    if (!part.trim()) return before += part;
    segments.push({before: before + part.slice(0, start), text: part.trim(), places: places.slice(start)});
    before = part.slice(part.trimEnd().length);
  };
  const addProse = (start, end) => linesOf(text.slice(start, end), start, join).forEach((line, n) => {
    if (n) before += "\n";
    let done = 0;
    for (const found of line.text.matchAll(SENTENCE_END)) {
      const stop = found.index + found[0].length;
      const sentence = line.text.slice(done, stop);
      if (ABBREVIATION.test(sentence.slice(-40)) || isInsideMarks(sentence)) continue;
      add(sentence, line.places.slice(done, stop));
      done = stop;
    }
    add(line.text.slice(done), line.places.slice(done));
  });
  let done = 0;
  for (const code of text.matchAll(CODE)) {
    addProse(done, code.index);
    before += code[0];
    done = code.index + code[0].length;
  }
  addProse(done, text.length);
  return [...segments, {before, text: "", places: []}];
}

// Returns the `segments` of the whole sentences within the first `limit` characters of `text`, and
// the place where they `end`. Part of a sentence could mean something else: $1,250 of $1,250,000.
function segmentsWithin(text, limit, join) {
  const room = Array.from(text.slice(0, 2 * limit)).slice(0, limit).join("").length;  // in UTF-16 units
  const start = text.slice(0, 2 * room).toWellFormed();  // what follows a mark shows whether it ends a sentence
  const segments = segmentsOf(start, join);
  const endOf = (segment, length = segment.text.length) => segment.places[length - 1] + 1;
  const first = segments.findIndex((segment) => endOf(segment) > room);
  if (first < 0) return {segments, end: start.length};
  const crossing = segments[first];  // it may hold several sentences, as in a quotation
  const length = Array.from(crossing.text.matchAll(POSSIBLE_END), (found) => found.index + found[0].length)
    .findLast((stop) => endOf(crossing, stop) <= room && !ABBREVIATION.test(crossing.text.slice(0, stop).slice(-40) + " "));
  const kept = segments.slice(0, first);
  if (length) kept.push({...crossing, text: crossing.text.slice(0, length)});
  return {segments: kept, end: kept.length ? endOf(kept.at(-1)) : 0};
}
