"use strict";
// The page's data, and the pieces that all views are made of. Names and words only ever become text nodes.

const byId = (id) => document.getElementById(id);
const readBlock = (id) => JSON.parse(byId(id).textContent);
const data = readBlock("data");

// What is on show: the open drive, the chosen utterance, the chart's span and the list's order.
const view = { drive: undefined, chosen: undefined, from: 0, to: 0, byTime: false };

// Beside the emotions' colours. Speech that was set aside has a dark one for each ground.
const OWN_COLOURS = {
  "unsure": "#e3d9c6", "agitation": "#882255", [data.notTheDriver]: "#7b68a6",
  "another seat": "#7b68a6", "the loudspeakers": "#7a5230", "another voice": "#332288", "a song": "#33605a",
};

const sum = (values) => values.reduce((total, value) => total + value, 0);
const likeliest = (values) => values.indexOf(Math.max(...values));
const middle = (span) => (span.start + span.end) / 2;
const holds = (span, t) => span.start <= t && t <= span.end;
const spoken = (name) => name.replaceAll("_", " ");
// Rounded as in the terminal.
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const percent = (part, whole = 1) => `${WHOLE.format(100 * (part / (whole || 1)))}%`;
const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

// A drive's utterances, states and levels are read when they are first needed.
function loaded(drive) {
  if (!drive.utterances) {
    Object.assign(drive, readBlock(`detail-${drive.number}`));
    drive.levels = bytes(drive.levels);
    drive.voters = [...new Set(drive.utterances.flatMap((each) => Object.keys(each.votes ?? {})))];
  }
  return drive;
}

function bytes(base64) {
  const text = atob(base64), values = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) values[i] = text.charCodeAt(i);
  return values;
}

// As the terminal writes it: m:ss.s, with hours where there are any.
function clock(seconds) {
  const tenths = Math.round(Math.max(seconds, 0) * 10), minutes = Math.floor(tenths / 600);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${head}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const wholeClock = (seconds) => clock(Math.round(seconds)).slice(0, -2);

const colours = new Map(Object.entries({ ...data.colours, ...OWN_COLOURS }));

function colour(name) {
  if (!colours.has(name)) colours.set(name, `hsl(${colours.size * 137} 55% 55%)`);
  return colours.get(name);
}
data.choices.forEach(colour);

function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function badge(name, text = name) {
  const swatch = element("span", [], { className: "swatch" });
  swatch.style.color = colour(name);
  return element("span", [swatch, text], { className: "badge" });
}

// A column is [heading, what a thing shows in it, CSS class]. With an action, the whole row can be clicked.
function fillTable(table, columns, things, action) {
  const cells = (tag, content) => columns.map(([heading, show, className = ""]) =>
    element(tag, [content(heading, show) ?? ""], { className }));
  const rows = things.map((thing) => {
    const row = element("tr", cells("td", (_, show) => show(thing)));
    return action ? Object.assign(row, { className: "action", onclick: () => action(thing) }) : row;
  });
  const head = element("thead", [element("tr", cells("th", (heading) => heading))]), body = element("tbody");
  rows.forEach((row) => body.append(row));
  table.replaceChildren(...(rows.length ? [head, body] : []));
  return rows;
}

// The figures above one drive, or above all. `alerts` holds [kind, what to say of it].
function fillFacts(list, drives, seconds, valid, alerts) {
  const facts = [
    ["Length", wholeClock(seconds)],
    ["Speech", wholeClock(sum(drives.map(speechOf)))],
    ["Set aside", wholeClock(sum(drives.map((drive) => drive.aside)))],
    ["State valid", percent(valid)],
    ...alerts.map(([kind, text]) => [badge(kind, `${kind} alerts`), text]),
  ];
  list.replaceChildren(...facts.map(([name, value]) => element("div", [element("dt", [name]), element("dd", [value])])));
}

const speechOf = (drive) => sum(drive.speech.map(([, seconds]) => seconds));

function speechByName(drives) {
  const totals = new Map();
  for (const [name, seconds] of drives.flatMap((drive) => drive.speech)) totals.set(name, (totals.get(name) ?? 0) + seconds);
  return totals;
}

function fillLegend(legend, drives) {
  const totals = speechByName(drives), all = sum([...totals.values()]);
  const shares = [...totals].map(([name, seconds]) => badge(name, `${name} ${percent(seconds, all)}`));
  legend.replaceChildren(element("span", ["Of the speech:"], { className: "quiet" }), ...shares);
}

function voteOf(percents) {
  const name = percents && view.drive.classes[likeliest(percents)];
  return name && badge(name, `${name} ${Math.max(...percents)}%`);
}

function verdictOf(utterance) {
  if (utterance.emotion) return voteOf(utterance.votes.result);
  if (utterance.votes) return badge("unsure", `unsure: ${spoken(utterance.reason ?? "")}`);
  return utterance.aside ? badge(utterance.whose, "set aside") : utterance.outburst;
}
