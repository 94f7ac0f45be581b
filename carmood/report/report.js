"use strict";
// Draws the data that carmood/drives/report.py puts in the page. Names and words only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("timeline"), player = byId("audio");
const LEFT = 104, MAX_ROWS = 100, MIN_SPAN_S = 2, MIN_BAR_PX = 3;
const INK = "#5c6773", PAPER = "#f3f5f7", UNSURE = "#e3d9c6";
let drive, levels, experts, from, to, chosen, dragged;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const likeliest = (values) => values.indexOf(Math.max(...values));
const spoken = (name) => name.replaceAll("_", " ");
const speechIn = (utterances) => sum(utterances.map((u) => u.end - u.start));
const xOf = (t) => LEFT + ((t - from) / (to - from)) * (canvas.clientWidth - LEFT);
const tOf = (x) => from + ((x - LEFT) / (canvas.clientWidth - LEFT)) * (to - from);
const inView = (span) => span.end >= from && span.start <= to;

function bytes(base64) {
  const text = atob(base64), values = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) values[i] = text.charCodeAt(i);
  return values;
}

function colour(name) {
  const index = data.classes.indexOf(name);
  if (index < 0) return name === "unsure" ? UNSURE : PAPER;
  return Object.hasOwn(data.colours, name) ? data.colours[name] : `hsl(${index * 137} 55% 48%)`;
}

function clock(seconds) {
  const whole = Math.floor(seconds), two = (value) => String(Math.floor(value)).padStart(2, "0");
  const head = whole >= 3600 ? `${Math.floor(whole / 3600)}:${two((whole / 60) % 60)}` : Math.floor(whole / 60);
  return `${head}:${two(whole % 60)}`;
}

function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function badge(name, text) {
  const swatch = element("span", [], { className: "swatch" });
  swatch.style.background = colour(name);
  return element("span", [swatch, text]);
}

// Audio and levels leave out the gaps. A stretch is [stream time, audio time] where the audio resumes.
function convertTime(value, side) {
  const stretch = drive.stretches.findLast((each) => each[side] <= value) ?? drive.stretches[0];
  return value - stretch[side] + stretch[1 - side];
}

// ---- The chart: each lane paints between y and y + height ----

function paintSpan(pen, start, end, y, height, fill) {
  pen.fillStyle = fill;
  pen.fillRect(xOf(start), y, Math.max(xOf(end) - xOf(start), 1.5), height);
}

function paintAlerts(pen, y, height) {
  for (const alert of drive.alerts.filter(inView)) {
    paintSpan(pen, alert.start, alert.end, y, height, colour(alert.kind));
    const text = `${alert.kind} ${alert.level}`, x = Math.max(xOf(alert.start), LEFT) + 6;
    pen.fillStyle = "#fff";
    if (x + pen.measureText(text).width < xOf(alert.end)) pen.fillText(text, x, y + height / 2);
  }
}

function paintState(pen, y, height) {
  drive.states.forEach(([start, name], index) => {
    const end = drive.states[index + 1]?.[0] ?? drive.end;
    if (!inView({ start, end }) || end === start) return;
    paintSpan(pen, start, end, y, height, colour(name));
    const x = Math.max(xOf(start), LEFT) + 6;
    pen.fillStyle = [PAPER, UNSURE].includes(colour(name)) ? INK : "#000";
    if (x + pen.measureText(name).width + 4 < xOf(end)) pen.fillText(spoken(name), x, y + height / 2);
  });
}

function paintLevel(pen, y, height) {
  const peaks = new Uint8Array(canvas.clientWidth);
  drive.stretches.forEach(([t, offset], index) => {
    const stop = Math.min((drive.stretches[index + 1]?.[1] ?? Infinity) / data.levelStep, levels.length);
    for (let i = Math.ceil(offset / data.levelStep); i < stop; i++) {
      const start = t + i * data.levelStep - offset, last = Math.min(xOf(start + data.levelStep), peaks.length);
      for (let x = Math.max(Math.floor(xOf(start)), LEFT); x < last; x++) peaks[x] = Math.max(peaks[x], levels[i]);
    }
  });
  pen.fillStyle = "#7b8794";
  peaks.forEach((peak, x) => pen.fillRect(x, y + height, 1, -height * Math.max(1 + (peak + data.quietestDb) / 70, 0)));
  pen.fillStyle = INK;
  pen.fillText("0 dB", LEFT + 4, y + 8);
}

function paintUtterances(pen, y, height) {
  for (const u of drive.utterances.filter(inView)) {
    paintSpan(pen, u.start, u.end, y, height, colour(u.emotion ?? "unsure"));
    pen.strokeStyle = "#000";
    if (u === chosen) pen.strokeRect(xOf(u.start), y + 0.5, xOf(u.end) - xOf(u.start), height - 1);
  }
}

// x -> probabilities. Where utterances share a pixel column, it shows their mean by duration.
function columns(voter) {
  const found = new Map();
  for (const u of drive.utterances) {
    if (!inView(u) || !u.votes[voter]) continue;
    const first = Math.round(xOf(u.start)), last = Math.max(xOf(u.end) - 1, first + MIN_BAR_PX);
    for (let x = Math.max(first, LEFT); x < Math.min(last, canvas.clientWidth); x++) {
      found.set(x, u.votes[voter].map((percent, k) => percent * (u.end - u.start) + (found.get(x)?.[k] ?? 0)));
    }
  }
  return [...found].map(([x, weights]) => [x, weights.map((weight) => weight / (sum(weights) || 1))]);
}

function paintProbabilities(pen, y, height) {
  for (const [x, shares] of columns("result")) {
    let bottom = y + height;
    shares.forEach((share, k) => {
      pen.fillStyle = colour(data.classes[k]);
      pen.fillRect(x, (bottom -= share * height), 1, share * height);
    });
  }
}

const paintVotes = (voter) => (pen, y, height) => {
  for (const [x, shares] of columns(voter)) {
    pen.fillStyle = colour(data.classes[likeliest(shares)]);
    pen.globalAlpha = 0.15 + 0.85 * Math.max(...shares);
    pen.fillRect(x, y, 1, height);
  }
};

function paintAxis(pen, y) {
  const least = ((to - from) * 80) / (canvas.clientWidth - LEFT);
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800].find((s) => s >= least) ?? Math.ceil(least / 3600) * 3600;
  pen.fillStyle = INK;
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) {
    pen.fillRect(xOf(t), y, 1, 5);
    if (xOf(t) + pen.measureText(clock(t)).width < canvas.clientWidth) pen.fillText(clock(t), xOf(t), y + 13);
  }
}

function draw() {
  const lanes = [
    ["alerts", 20, paintAlerts], ["state", 20, paintState], ["level", 56, paintLevel],
    ["utterances", 16, paintUtterances], ["probabilities", 130, paintProbabilities],
    ...experts.map((name) => [spoken(name), 14, paintVotes(name)]),
  ];
  const width = canvas.clientWidth, bottom = sum(lanes.map((lane) => lane[1] + 5)), pen = canvas.getContext("2d");
  canvas.style.height = `${bottom + 22}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, (bottom + 22) * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  let y = 0;
  for (const [name, height, paint] of lanes) {
    pen.fillStyle = INK;
    pen.fillText(name, 0, y + height / 2, LEFT - 6);
    pen.save();
    pen.beginPath();
    pen.rect(LEFT, y, width - LEFT, height);
    pen.fillStyle = PAPER;
    pen.fill();
    pen.clip();
    paint(pen, y, height);
    pen.restore();
    y += height + 5;
  }
  paintAxis(pen, bottom - 3);
  if (dragged) paintSpan(pen, Math.min(...dragged), Math.max(...dragged), 0, bottom, "#0072b233");
  const playing = player.currentTime && convertTime(player.currentTime, 1);
  if (playing > from) paintSpan(pen, playing, playing, 0, bottom, "#000");
}

// ---- The tables ----

function fillTable(id, title, head, rows) {
  byId(id).querySelector("h2").textContent = title;
  const header = element("tr", head.map((text) => element("th", [text])));
  byId(id).querySelector("table").replaceChildren(...(rows.length ? [header, ...rows] : []));
}

function row(cells, action) {
  const node = element("tr", cells.map((cell) => element("td", [cell])));
  const onkeydown = (event) => event.key === "Enter" && action();
  return action ? Object.assign(node, { tabIndex: 0, onclick: action, onkeydown }) : node;
}

function vote(percents) {
  const name = percents && data.classes[likeliest(percents)];
  return name ? badge(name, `${name} ${Math.max(...percents)}%`) : "";
}

function listUtterances() {
  const shown = drive.utterances.filter(inView), worded = drive.utterances.some((u) => u.text !== null);
  const rows = shown.slice(0, MAX_ROWS).map((u) => {
    const result = u.emotion ? vote(u.votes.result) : badge("unsure", `unsure: ${spoken(u.reason)}`);
    const cells = [clock(u.start), `${(u.end - u.start).toFixed(1)} s`, `${Math.round(u.snr)} dB`, result];
    const node = row([...cells, ...experts.map((name) => vote(u.votes[name]))], () => choose(u));
    if (worded) node.append(element("td", [u.text ?? ""], { className: "text" }));
    node.classList.toggle("chosen", u === chosen);
    return node;
  });
  const more = shown.length > MAX_ROWS ? `; the first ${MAX_ROWS} are listed, so zoom in for others` : "";
  const head = ["start", "length", "SNR", "result", ...experts.map(spoken), ...(worded ? ["heard"] : [])];
  fillTable("utterances", `Utterances in view: ${shown.length}${more}`, head, rows);
}

function choose(utterance) {
  chosen = utterance;
  byId("chosen").hidden = !chosen;
  if (chosen) {
    const rows = Object.entries(chosen.votes).map(([name, votes]) => row([spoken(name), ...votes.map((v) => `${v}%`)]));
    const title = `Votes at ${clock(chosen.start)}${chosen.text ? `: “${chosen.text}”` : ""}`;
    fillTable("chosen", title, ["", ...data.classes.map((name) => badge(name, name))], rows);
    if (drive.audio) player.currentTime = convertTime(chosen.start, 0);
  }
  show(from, to);
}

function summarise() {
  const seconds = drive.end - drive.start, speech = speechIn(drive.utterances);
  const percent = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;
  const invalid = (name) => colour(name) === PAPER;
  const known = sum(drive.states.map(([t, name], i) => (invalid(name) ? 0 : (drive.states[i + 1]?.[0] ?? t) - t)));
  const facts = {
    "Length": clock(seconds), "Speech": clock(speech), "Utterances": drive.utterances.length,
    "State valid": percent(known, seconds), "Alerts": drive.alerts.length,
    "Alerts per hour": ((3600 * drive.alerts.length) / (seconds || 1)).toFixed(1),
  };
  const cards = Object.entries(facts).map(([name, value]) => [element("dt", [name]), element("dd", [value])]);
  byId("summary").replaceChildren(...cards.map((card) => element("div", card)));
  const share = (name) => percent(speechIn(drive.utterances.filter((u) => (u.emotion ?? "unsure") === name)), speech);
  byId("legend").replaceChildren(
    element("span", ["Share of speech"], { className: "quiet" }),
    ...[...data.classes, "unsure"].map((name) => badge(name, `${name} ${share(name)}`)),
  );
  const rows = drive.alerts.map((a) =>
    row([clock(a.start), clock(a.end), badge(a.kind, a.kind), a.level, a.ended ?? "still active"],
        () => show(a.start - 20, a.end + 10)));
  const title = `Alerts: ${drive.alerts.length} (watching for ${drive.alertKinds.join(", ") || "nothing"})`;
  fillTable("alerts", title, ["start", "end", "kind", "highest level", "ended"], rows);
}

// ---- Moving about ----

function show(start, end) {
  const span = Math.max(Math.min(end - start, drive.end - drive.start), MIN_SPAN_S);
  from = Math.max(Math.min(start, drive.end - span), drive.start);
  to = from + span;
  draw();
  listUtterances();
}

function openDrive(index) {
  drive = data.drives[index];
  levels = bytes(drive.levels);
  experts = [...new Set(drive.utterances.flatMap((u) => Object.keys(u.votes)))].filter((name) => name !== "result");
  byId("name").textContent = document.title = drive.name;
  URL.revokeObjectURL(player.src);
  player.hidden = !drive.audio;
  if (drive.audio) player.src = URL.createObjectURL(new Blob([bytes(drive.audio)], { type: "audio/ogg" }));
  summarise();
  [from, to] = [drive.start, drive.end];
  choose(undefined);
}

const move = (before, after) => () => show(from + before * (to - from), to + after * (to - from));
byId("earlier").onclick = move(-0.5, -0.5);
byId("later").onclick = move(0.5, 0.5);
byId("in").onclick = move(0.25, -0.25);
byId("out").onclick = move(-0.5, 0.5);
byId("all").onclick = () => show(drive.start, drive.end);
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragged = [tOf(event.offsetX), tOf(event.offsetX)];
};
canvas.onpointermove = (event) => {
  if (!dragged) return;
  dragged[1] = tOf(event.offsetX);
  draw();
};
canvas.onpointercancel = () => (dragged = undefined);
canvas.onpointerup = () => {
  if (!dragged) return;
  const [start, end] = dragged.sort((a, b) => a - b), reach = tOf(LEFT + MIN_BAR_PX) - from;
  dragged = undefined;
  if (end - start > 2 * reach) show(start, end);
  else choose(drive.utterances.find((u) => u.start - reach <= start && start <= u.end + reach));
};
player.ontimeupdate = window.onresize = draw;

byId("bundle").textContent = `carmood, bundle ${data.bundle}`;
byId("drives").append(...data.drives.map((each) => element("option", [each.name])));
byId("drives").hidden = data.drives.length < 2;
byId("drives").onchange = (event) => openDrive(event.target.selectedIndex);
openDrive(0);
