// The table of utterances, in the order in which they are labelled.

const PAGE_ROWS = 100;
const list = byId("utterances").querySelector("table");
// The first row's place in the queue, and the row of each utterance that is listed.
let firstRow = 0, rows = new Map();

const queue = () => (view.byTime ? view.drive.utterances : view.drive.order.map((index) => view.drive.utterances[index]));

function worthOf(utterance) {
  const worth = utterance.worth === "mark" ? ["near a mark"] : [];
  const caused = utterance.caused ? [`▲\u00a0${utterance.caused.join(", ")} alert`] : [];
  return [...worth, ...caused, ...(utterance.votes && utterance.outburst ? [utterance.outburst] : [])].join(", ");
}

function listColumns() {
  const any = (field) => view.drive.utterances.some((each) => each[field] !== undefined);
  const voters = ["voice", "words"].filter((name) => view.drive.voters.includes(name));
  return [
    ["start", (each) => element("button", [clock(each.start)])],
    ["decided", (each) => clock(each.t), "medium"],
    ["length", (each) => `${(each.end - each.start).toFixed(1)}\u00a0s`, "wide"],
    ["speaker", (each) => each.whose],
    ["result", verdictOf],
    ...voters.map((name) => [name, (each) => voteOf(each.votes?.[name]), "wide"]),
    any("arousal") && ["arousal", (each) => each.arousal?.toFixed(2), "wide"],
    ["note", worthOf, "why medium"],
    ["your label", () => "", "label"],
    any("text") && ["heard", (each) => each.text, "text medium"],
  ].filter(Boolean);
}

function fillList(first, count = PAGE_ROWS) {
  const all = queue(), listed = all.slice(first, first + count), hadFocus = list.contains(document.activeElement);
  firstRow = first;
  rows = new Map(fillTable(list, listColumns(), listed, hear).map((row, index) => [listed[index], row]));
  byId("utterances").querySelector("h2").textContent = `Utterances: ${all.length}`;
  byId("page").textContent = `${first + 1} to ${first + listed.length}`;
  byId("pages").hidden = all.length <= PAGE_ROWS;
  byId("page-back").disabled = !first;
  byId("page-on").disabled = first + PAGE_ROWS >= all.length;
  byId("by-time").ariaPressed = view.byTime;
  byId("by-worth").ariaPressed = !view.byTime;
  markRows();
  if (hadFocus) focusChosenRow();
}

// Rows are changed in place, so that the focus stays where it is.
function markRows() {
  for (const [utterance, row] of rows) {
    const label = labelOf(view.drive, utterance), cell = row.querySelector(".label");
    row.ariaCurrent = utterance === view.chosen;
    if (cell.textContent !== (label ?? "")) cell.replaceChildren(label === null ? "" : badge(label));
  }
}

const focusChosenRow = () => rows.get(view.chosen)?.querySelector("button").focus();
const showChosenRow = () => rows.get(view.chosen)?.scrollIntoView({ block: "nearest" });
const pageOfChosen = () => Math.floor(Math.max(queue().indexOf(view.chosen), 0) / PAGE_ROWS) * PAGE_ROWS;

function followChosen() {
  if (!rows.has(view.chosen)) return fillList(pageOfChosen());
  markRows();
  if (list.contains(document.activeElement)) focusChosenRow();
}

const sortBy = (byTime) => () => {
  view.byTime = byTime;
  fillList(pageOfChosen());
  writeAddress();
};
byId("by-time").onclick = sortBy(true);
byId("by-worth").onclick = sortBy(false);
byId("page-back").onclick = () => fillList(firstRow - PAGE_ROWS);
byId("page-on").onclick = () => fillList(firstRow + PAGE_ROWS);
