// The direction of translation, and the menus that choose it if the model has several.

function findDirection(source, target) {
  return server.directions.find((other) => other.source === source && other.target === target);
}

let direction = findDirection(...JSON.parse(sessionStorage.getItem("direction")) ?? []) ?? server.directions[0];

function fillMenu(menu, codes, selected) {
  menu.replaceChildren(...[...new Set(codes)].map((code) => new Option(server.names[code], code)));
  menu.value = selected;
}

function showDirection() {
  for (const id of ["source", "picked"]) byId(id).lang = direction.source;
  for (const id of ["translation", "alternatives"]) byId(id).lang = direction.target;
  byId("source").placeholder = `Type or paste ${server.names[direction.source]} text`;
  if (server.directions.length === 1) return;
  const fromSource = server.directions.filter(({source}) => source === direction.source);
  fillMenu(byId("from"), server.directions.map(({source}) => source), direction.source);
  fillMenu(byId("into"), fromSource.map(({target}) => target), direction.target);
  byId("swap").disabled = !findDirection(direction.target, direction.source);
}

// Calls `onChange` after the user has chosen another direction.
function offerDirections(onChange) {
  showDirection();
  if (server.directions.length === 1) return;
  const choose = (chosen) => {
    direction = chosen;
    sessionStorage.setItem("direction", JSON.stringify([chosen.source, chosen.target]));
    showDirection();
    onChange();
  };
  byId("from").onchange = ({target: {value: code}}) => choose(
    findDirection(code, direction.target) ?? findDirection(code, direction.source)
      ?? server.directions.find(({source}) => source === code));
  byId("into").onchange = ({target: {value: code}}) => choose(findDirection(direction.source, code));
  byId("swap").onclick = () => {
    // The translation becomes the text, unless it is incomplete and some text would be lost.
    const isComplete = !byId("copy").disabled && !byId("excess").textContent.trim();
    if (isComplete) byId("source").value = byId("translation").textContent;
    choose(findDirection(direction.target, direction.source));
  };
}
