// All drives at a glance, in the figures of the terminal's summary. A row is one trip, or a group of them.

const NAMES = ["vehicle", "driver"].filter((name) => data.trips.some((trip) => trip[name] !== null));
const filesOf = (row) => row.files.map((number) => data.drives[number]);

function sharesOf(row) {
  const speech = speechByName(filesOf(row)), all = sum([...speech.values()]);
  const parts = [...speech].map(([name, seconds]) => {
    const part = element("span", [], { title: `${name} ${percent(seconds, all)}` });
    Object.assign(part.style, { flexGrow: (100 * seconds) / (all || 1), background: colour(name) });
    return part;
  });
  return element("div", parts, { className: "shares" });
}

function labelsCell(row) {
  const files = filesOf(row), count = sum(files.map((drive) => labelsOf(drive).length));
  const warning = files.some((drive) => drive.labelling.fault) ? ", cannot be saved" : files.some(isUnsaved) ? ", not saved" : "";
  return element("span", [`${count}${warning}`], { className: warning ? "unsaved" : "" });
}

// A trip's later files go by their numbers.
const filesCell = (row) => element("span", filesOf(row).flatMap((drive, index) => [
  element("a", [index ? `part\u00a0${index + 1}` : drive.name], { href: addressOf(drive), title: drive.name }),
  element("span", [drive.faults.some(([kind]) => kind === "file") ? " damaged " : " "], { className: "unsaved" }),
]));

// A column of figures is [heading, what a row shows, CSS class, what it is sorted by]. The least comes first, so names
// run from A to Z and figures begin with the one that most needs a look.
const nameColumn = (name) => [name, (row) => row[name] ?? "(not named)", "name", (row) => row[name]];

function figureColumns() {
  const count = (row, name) => sum(Object.values(row[name]));
  const kinds = (row, name) => Object.entries(row[name]).map(([kind, each]) => `${each} ${spoken(kind)}`).join(", ");
  const byKind = (name) => [name, (row) => element("span", [count(row, name)], { title: kinds(row, name) }), "", (row) => -count(row, name)];
  const ratio = (each) => (each?.of ? `${percent(each.share)} (${each.count}\u00a0of\u00a0${each.of})` : "-");
  const scores = (kind) => ["precision", "recall"].map((name) => [`${kind} ${name}`, (row) => ratio(row[name][kind]), "", (row) => row[name][kind]?.share]);
  const rate = (kind) => (row) => row.alerts_per_hour[kind];
  return [
    ["length", (row) => wholeClock(row.seconds), "", (row) => -row.seconds],
    ["state valid", (row) => (row.valid_share === null ? "-" : percent(row.valid_share)), "", (row) => row.valid_share],
    ["share of speech", sharesOf],
    ...Object.keys(data.total.alerts).map((kind) => [
      `${kind} an hour`,
      (row) => (kind in row.alerts ? `${rate(kind)(row).toFixed(2)} (${row.alerts[kind]})` : "-"),
      "",
      (row) => -rate(kind)(row),
    ]),
    byKind("outbursts"),
    ["marks", (row) => row.marks, "", (row) => -row.marks],
    byKind("faults"),
    ...Object.keys(data.total.recall).flatMap(scores),
    ["labels", labelsCell],
  ];
}

// Rows that lack the figure stay at the end, whichever way it is sorted.
function sortedBy(rows, key, sign) {
  const lacks = (row) => (key(row) ?? null) === null || Number.isNaN(key(row));
  const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);
  return [...rows.filter((row) => !lacks(row)).sort((a, b) => sign * compare(key(a), key(b))), ...rows.filter(lacks)];
}

// The grouping and the order are in the address.
const overviewPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function arrange(changes) {
  history.replaceState(null, "", `#${new URLSearchParams({ ...overviewPlace(), ...changes })}`);
  showOverview();
}

function fillSorted(table, columns, rows) {
  const { sort, reverse } = overviewPlace(), index = columns.findIndex(([heading, , , key]) => key && heading === sort);
  const headed = columns.map(([heading, show, className, key], place) => {
    const onclick = () => {
      arrange({ sort: heading, reverse: heading === sort && !reverse ? "1" : "" });
      table.rows[0].cells[place].firstChild.focus();
    };
    return [key ? element("button", [heading], { onclick, ariaPressed: place === index }) : heading, show, className];
  });
  fillTable(table, headed, index < 0 ? rows : sortedBy(rows, columns[index][3], reverse ? -1 : 1));
}

function showOverview() {
  const { total } = data, by = overviewPlace().group ?? NAMES[0] ?? "";
  const groups = Object.hasOwn(data.groups, by) ? data.groups[by] : [];
  byId("home").href = `#${new URLSearchParams(overviewPlace())}`;
  fillFacts(byId("totals"), data.drives, total.seconds, total.valid_share, Object.entries(total.alerts));
  fillLegend(byId("fleet-legend"), data.drives);
  byId("unread").hidden = !data.unread.length;
  byId("unread").querySelector("h2").textContent = `${counted(data.unread.length, "drive")} could not be replayed`;
  const faults = data.unread.map(([name, why]) => element("li", [element("b", [name]), `\n${why}`]));
  byId("unread").querySelector("ul").replaceChildren(...faults);
  byId("save-all").disabled = !changedDrives().length;
  byId("grouping").hidden = !NAMES.length;
  for (const button of byId("grouping").querySelectorAll("button")) button.ariaPressed = button.value === by;
  const drives = ["drives", (row) => row.drives, "", (row) => -row.drives];
  fillSorted(byId("groups"), [...by.split(",").map(nameColumn), drives, ...figureColumns()], groups);
  const first = ["drive", filesCell, "text", (row) => filesOf(row)[0].name];
  fillSorted(byId("drives"), [first, ...NAMES.map(nameColumn), ...figureColumns()], data.trips);
  const sums = [...NAMES.map(() => ""), ...figureColumns().map(([, show]) => show(total))];
  byId("drives").createTFoot().append(element("tr", ["all", ...sums].map((each) => element("td", [each]))));
}

for (const button of byId("grouping").querySelectorAll("button")) button.onclick = () => arrange({ group: button.value });
byId("save-all").onclick = once(() => {
  byId("saved-all").textContent = saveAll();
  showOverview();
});
