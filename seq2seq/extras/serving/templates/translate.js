// The translation page. Text is always inserted as text nodes, never as HTML.

const TYPING_MILLISECONDS = 200;
const doubtMessages = () => ({
  dropped: "Part of this sentence may be missing from the translation.",
  invented: "The translation may say something that this sentence does not.",
  misplaced: "A number, a name or a placeholder may be in the wrong place.",
  number: `A number was copied, and may read differently in ${server.names[direction.target]}.`,
  unfamiliar: `This is unlike what the model was trained on. It expects ${server.names[direction.source]}.`,
  unsure: "The model is unsure of this translation.",
});

const byId = (id) => document.getElementById(id);
const source = byId("source");
const results = new Results(() => direction, show);
const details = new Results(
  ([text]) => ({...direction, n_best: 5, alignments: server.hasAttention && text.length <= server.maxAligned}),
  show,
);
const chosen = new Map(JSON.parse(sessionStorage.getItem("chosen")));  // sentence -> alternative
let segments = [];
let translatedEnd = 0;  // the text from here on is over the limit
let sentences = [];  // the sentences that have a translation
let pickedAt = null;  // where the picked sentence starts in the text

function element(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), {textContent: text}, properties);
}

// A screen reader would repeat a message that is set again.
function announce(id, message) {
  if (byId(id).textContent !== message) byId(id).textContent = message;
}

function picked() {
  return sentences.length === 1 ? sentences[0] : sentences.find((sentence) => sentence.start === pickedAt);
}

// Converts the server's offsets, which count code points, to JavaScript's UTF-16 units.
function toUtf16Offsets(text, span) {
  return span.map((offset) => Array.from(text).slice(0, offset).join("").length);
}

// The translation of a segment, as its sentences and the strings between them.
function partsOf(segment, result) {
  const parts = [];
  let position = 0;
  for (const sentence of result.sentences.toSorted((a, b) => a.target_span[0] - b.target_span[0])) {
    const [start, end] = toUtf16Offsets(result.source, sentence.source_span);
    const [from, to] = toUtf16Offsets(result.translation, sentence.target_span);
    if (start === end) continue;
    const text = result.source.slice(start, end);
    // A saved choice applies only if the current model offers it too. Its doubts are then shown.
    const choice = details.cache.get(text)?.n_best.find((option) => option.text === chosen.get(text));
    parts.push(result.translation.slice(position, from), {
      ...sentence,
      text,
      start: segment.offsets[start],
      end: segment.offsets[end - 1] + 1,
      translation: choice?.text ?? result.translation.slice(from, to),
      doubts: (choice ?? sentence).doubts,
      untranslated: (choice?.sentences ?? [sentence]).flatMap(({untranslated}) => untranslated),
      repairs: result.repairs.filter((repair) => text.includes(repair.typed)),
    });
    position = to;
  }
  return [...parts, result.translation.slice(position)];
}

function isUnfamiliar(sentence) {
  return sentence.doubts.includes("unfamiliar");
}

// Whether the model could read none of the text, so that its translation is the same words.
function isOnlyCopied() {
  const letters = (text) => text.replace(/\P{L}/gu, "");
  const withLetters = sentences.filter(({text}) => letters(text));
  return withLetters.length > 0 && withLetters.every((sentence) =>
    isUnfamiliar(sentence) && letters(sentence.translation) === letters(sentence.text));
}

// The sentences whose alternatives are needed.
function detailedTexts() {
  return sentences.filter((sentence) => sentence === picked() || chosen.has(sentence.text)).map(({text}) => text);
}

function notesOn({doubts, unknown, untranslated}) {
  const notes = doubts.map((doubt) => doubtMessages()[doubt] ?? doubt);
  if (unknown.length) notes.push(`The model does not know: ${unknown.join(", ")}`);
  if (untranslated.length) notes.push(`Perhaps left out: ${untranslated.join(", ")}`);
  return notes;
}

// Returns `text` as nodes, with a <mark> on each word that is unknown, untranslated or repaired.
function marked(text, {unknown, untranslated, repairs}) {
  const repaired = repairs.map((repair) => repair.typed);
  const words = [...repaired, ...unknown, ...untranslated].map((word) => {
    const pattern = word.replace(/[\\^$.*+?()[\]{}|\/]/g, "\\$&");
    return UNSPACED.test(word) ? pattern : `(?<![\\p{L}\\p{M}])${pattern}(?![\\p{L}\\p{M}])`;
  });
  if (!words.length) return [text];
  return text.split(new RegExp(`(${words.join("|")})`, "u")).map((part, n) =>
    n % 2 ? element("mark", part, {className: repaired.includes(part) ? "repaired" : ""}) : part);
}

function showTranslation() {
  const nodes = [];
  sentences = [];
  segments.forEach((segment, n) => {
    const result = results.cache.get(segment.text);
    const parts = result ? partsOf(segment, result) : [];
    if (result) segment.shown = parts.map((part) => part.translation ?? part).join("");
    const followsSentence = n && segment.text && segment.before.length < 2 && !/[\n\t]/.test(segment.before);
    nodes.push(followsSentence ? spaceBetween(segments[n - 1].shown ?? "", segment.shown ?? "") : segment.before);
    if (segment.text && !result) nodes.push(element("span", segment.shown ?? "…", {className: "pending"}));
    for (const part of parts) {
      if (typeof part !== "string") {
        part.node = element("span", part.translation, {className: "sentence", title: notesOn(part).join("\n")});
        part.node.classList.toggle("doubted", part.doubts.length > 0);
        part.node.onclick = () => getSelection().isCollapsed && pick(part);
        sentences.push(part);
      }
      nodes.push(part.node ?? part);
    }
  });
  byId("translation").replaceChildren(...nodes);
  if (sentences.length > 1) picked()?.node.classList.add("picked");
}

function showSource() {
  const nodes = [];
  let position = 0;
  for (const sentence of sentences.toSorted((a, b) => a.start - b.start)) {
    if (sentence.start < position) continue;
    const isPicked = sentences.length > 1 && sentence === picked();
    sentence.sourceNode = element("span", "", {className: isPicked ? "picked" : ""});
    sentence.sourceNode.append(...marked(source.value.slice(sentence.start, sentence.end), sentence));
    nodes.push(source.value.slice(position, sentence.start), sentence.sourceNode);
    position = sentence.end;
  }
  const excess = element("span", source.value.slice(translatedEnd), {id: "excess"});
  byId("marks").replaceChildren(...nodes, source.value.slice(position, translatedEnd), excess, "\n");
  const repairs = new Set(sentences.flatMap((sentence) => sentence.repairs.map(({typed, read}) => `“${typed}” as “${read}”`)));
  byId("repairs").textContent = repairs.size ? `Read ${[...repairs].join(", ")}.` : "";
}

function showAttention({source, target, weights}) {
  const table = byId("attention");
  const head = table.createTHead().insertRow();
  for (const word of ["", ...source]) head.appendChild(element("th")).append(element("span", word));
  const body = table.createTBody();
  target.forEach((word, n) => {
    const row = body.insertRow();
    row.append(element("th", word));
    for (const weight of weights[n]) {
      row.insertCell().style.background = `rgba(37, 99, 235, ${0.04 + 0.96 * weight})`;
    }
  });
}

function showDetails() {
  const sentence = picked();
  const options = details.cache.get(sentence?.text)?.n_best ?? [];
  const focused = [...byId("alternatives").querySelectorAll("button")].indexOf(document.activeElement);
  byId("details").hidden = !sentence || isOnlyCopied();
  byId("alternatives").replaceChildren();
  byId("attention").replaceChildren();
  if (!sentence) return;
  byId("picked").replaceChildren(...marked(sentence.text, sentence));
  byId("doubts").replaceChildren(...notesOn(sentence).map((note) => element("li", note)));
  if (!options.length) byId("alternatives").createCaption().textContent = "…";
  options.forEach(({text, score, doubts}, n) => {
    const row = byId("alternatives").insertRow();
    const button = element("button", text, {dir: "auto", ariaPressed: text === sentence.translation});
    button.classList.toggle("doubted", doubts.length > 0);
    button.onclick = () => choose(sentence, text);
    row.insertCell().append(button);
    row.insertCell().textContent = score.toFixed(2);
    if (n === focused) button.focus();
  });
  const {alignment} = options.find((option) => option.text === sentence.translation) ?? options[0] ?? {};
  byId("attending").hidden = !alignment;
  if (alignment) showAttention(alignment);
}

function showUnfamiliar() {
  const count = sentences.filter(isUnfamiliar).length;
  let message = count ? doubtMessages().unfamiliar : "";
  if (count < sentences.length) {
    message = message.replace("This is", `${count} of ${sentences.length} sentences ${count > 1 ? "are" : "is"}`);
  }
  if (isOnlyCopied()) message = `The model knows none of these words. It expects ${server.names[direction.source]}.`;
  announce("unfamiliar", message);
  byId("translation").classList.toggle("copied", isOnlyCopied());
}

function limitMessage() {
  if (!source.value.slice(translatedEnd).trim()) return "";
  const limit = `the limit of ${server.maxCharacters.toLocaleString("en")} characters`;
  if (!translatedEnd) return `No sentence ends within ${limit}. Break the text into sentences or lines.`;
  return `The text is over ${limit}. The part marked in red is not translated.`;
}

function problemMessage(problem) {
  if (!problem.status) return "The server does not answer. Is seq2seq serve still running? Trying again…";
  if (problem.status !== 403 || !server.hasKey) return problem.message;
  return sessionStorage.getItem("key") ? "That is not the right key." : "Enter the key to translate.";
}

function showState() {
  const count = Array.from(source.value).length;
  const lacksResults = segments.some(({text}) => text && !results.cache.has(text));
  const lackingDetails = detailedTexts().filter((text) => !details.cache.has(text));
  const isPending = lacksResults || lackingDetails.some((text) => chosen.has(text));
  const {problem, isLate} = lacksResults ? results : lackingDetails.length ? details : {};
  const lateMessage = `The server has not answered for ${LATE_SECONDS} seconds. It may be busy or stuck. Still waiting…`;
  announce("problem", isLate ? lateMessage : problem ? problemMessage(problem) : limitMessage());
  byId("count").textContent = `${count.toLocaleString("en")} / ${server.maxCharacters.toLocaleString("en")}`;
  byId("count").classList.toggle("over", count > server.maxCharacters);
  byId("status").textContent = isPending ? (problem ? "Out of date" : "Translating…") : "";
  byId("translation").ariaBusy = isPending;
  byId("copy").disabled = isPending || isOnlyCopied() || !byId("translation").textContent.trim();
  byId("clear").disabled = !source.value;
  const doubted = sentences.filter((sentence) => sentence.doubts.length).length;
  byId("hint").hidden = sentences.length < 2 || isOnlyCopied();
  byId("next").textContent = doubted ? `${doubted} to check` : "";
}

// Every response carries the server's id. A restarted server may have another model, so the caches
// are cleared. If the first part of the id differs, so do the languages or limits, and we reload.
function checkServer(id) {
  if (id === server.id) return;
  if (id.split("-")[0] !== server.id.split("-")[0]) location.reload();
  server.id = id;
  results.cache.clear();
  details.cache.clear();
  segments = [];
  read();
}

function changeDirection() {
  results.reset();
  details.reset();
  segments = [];
  pickedAt = null;
  read();
}

function show() {
  showTranslation();
  showSource();
  showDetails();
  showUnfamiliar();
  showState();
  const texts = detailedTexts();
  if (!details.problem || !texts.length) details.want(texts, TYPING_MILLISECONDS);
}

// Segments the source text and requests its translations. Until a changed segment is translated,
// its old translation is shown in grey.
function read() {
  const cut = (join) => segmentsWithin(source.value, server.maxCharacters, join);
  const textsOf = (segments) => segments.map(({text}) => text).filter(Boolean);
  const [plain, joined] = [cut(false), cut(true)];
  const old = segments;
  ({segments, end: translatedEnd} = byId("join").checked ? joined : plain);
  const texts = textsOf(segments);
  segments.forEach((segment, n) => {
    if (segment.text === old[n]?.text || !texts.includes(old[n]?.text)) segment.shown = old[n]?.shown;
  });
  byId("wrapping").hidden = textsOf(plain.segments).join("\n") === textsOf(joined.segments).join("\n");
  if (byId("wrapping").hidden) byId("join").checked = false;  // A hidden checkbox must not affect a later text.
  details.problem = null;
  results.want(texts, TYPING_MILLISECONDS);
  show();
  sessionStorage.setItem("join", byId("join").checked);
  sessionStorage.setItem("text", source.value.slice(0, 100 * server.maxCharacters));
}

function pick(sentence) {
  if (!sentence) return;
  pickedAt = sentence.start;
  details.problem = null;
  show();
  for (const node of [picked().sourceNode, picked().node]) {
    const pane = node?.closest(".scrolls");
    const top = node?.getBoundingClientRect().top - pane?.getBoundingClientRect().top;
    if (top < 0 || top > pane?.clientHeight - 30) pane.scrollTop += top - 30;
  }
}

function choose(sentence, translation) {
  chosen.set(sentence.text, translation);
  sessionStorage.setItem("chosen", JSON.stringify([...chosen]));
  show();
}

async function copy() {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(byId("translation").textContent);
  } else {  // The Clipboard API is available only over HTTPS and on localhost.
    getSelection().selectAllChildren(byId("translation"));
    document.execCommand("copy");
  }
  byId("status").textContent = "Copied";
}

source.oninput = byId("join").onchange = read;
source.closest(".scrolls").onscroll = ({target: pane}) => {
  if (document.activeElement !== source) return;
  const other = byId("translation");
  const fraction = pane.scrollTop / (pane.scrollHeight - pane.clientHeight);
  other.scrollTop = fraction * (other.scrollHeight - other.clientHeight);
};
byId("copy").onclick = copy;
byId("clear").onclick = () => {
  source.select();
  document.execCommand("delete");  // unlike setting the value, this can be undone
};
byId("next").onclick = () => {
  const doubted = sentences.filter((sentence) => sentence.doubts.length);
  pick(doubted.find((sentence) => sentence.start > (pickedAt ?? -1)) ?? doubted[0]);
};
byId("translation").onkeydown = (event) => {
  const step = {ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1}[event.key];
  if (step && !event.altKey && !event.shiftKey) {
    pick(sentences[picked() ? sentences.indexOf(picked()) + step : 0]);
  } else if (event.key === "a" && (event.ctrlKey || event.metaKey)) {
    getSelection().selectAllChildren(byId("translation"));
  } else return;
  event.preventDefault();
};
byId("key").oninput = () => {
  sessionStorage.setItem("key", byId("key").value);
  read();
};

offerDirections(changeDirection);
byId("asking").hidden = !server.hasKey;
byId("key").value = sessionStorage.getItem("key") ?? "";
byId("join").checked = sessionStorage.getItem("join") === "true";
source.value ||= sessionStorage.getItem("text") ?? "";
read();
