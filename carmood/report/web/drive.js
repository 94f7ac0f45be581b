// One drive's page: its figures, and its alerts, marks and faults.

const ATTRIBUTIONS = {
  position: "the driver is told from others by their seat",
  voice: "the driver is told from others by their voice",
  none: "nothing tells the driver from others, so the state follows the most alarming voice",
};

function openDrive(drive) {
  const alerts = drive.alertKinds.map((kind) => [kind, drive.alerts.filter((each) => each.kind === kind).length]);
  fillFacts(byId("facts"), [drive], drive.seconds, drive.valid / (drive.seconds || 1), alerts);
  fillLegend(byId("legend"), [drive]);
  const sentences = drive.attributions.map(([t, how], index) => `${index ? `From ${clock(t)}` : "Here"} ${ATTRIBUTIONS[how]}.`);
  byId("attribution").textContent = sentences.join(" ");
  byId("damage").hidden = !drive.warnings.length;
  byId("damage").textContent = drive.warnings.join("\n");
  const grounds = new Set(drive.utterances.filter((each) => each.aside).map((each) => each.whose));
  byId("grounds").replaceChildren(...(grounds.size ? [element("span", ["Set aside:"], { className: "quiet" })] : []), ...[...grounds].map((each) => badge(each)));
  byId("agitation").hidden = !drive.alerts.some((each) => each.kind === "agitation");
  fillEvents(drive);
  const { given, sources } = drive.labelling;
  say(given.length ? `${counted(given.length, "label")} came from ${sources[0]}.` : "");
}

const alertEvents = (drive) => drive.alerts.map((alert) => {
  const levels = alert.levels.map(([t, level], index) => (index ? `${level} from ${clock(t)}` : level));
  const end = alert.ended ? `ended at ${clock(alert.end)}, ${alert.ended}` : "still active at the end";
  const causes = alert.causes.length ? [`caused by ${counted(alert.causes.length, "utterance")}`] : [];
  const others = drive.alerts.filter((each) => each.kind !== alert.kind && each.start < alert.end && alert.start < each.end);
  const beside = [...new Set(others.map((each) => `together with ${each.kind}`))];
  const text = [levels.join(", "), end, ...causes, ...beside].join("; ");
  return { ...alert, what: badge(alert.kind, `${alert.kind} alert`), text, first: alert.causes[0] };
});

const markEvents = (drive) => drive.marks.map(([t, text]) => {
  const first = drive.utterances.findLast((each) => each.worth === "mark" && each.start <= t && each.end > t - 30)?.start;
  return { start: t, end: t, what: "mark", text, first };
});

// What is wrong with the file itself stands above the chart.
const faultEvents = (drive) => drive.faults.filter(([kind]) => kind !== "file").map(([kind, start, end]) => (
  { start, end, what: "fault", text: spoken(kind) + (end > start ? `, until ${clock(end)}` : "") }));

function fillEvents(drive) {
  const alerts = alertEvents(drive), marks = markEvents(drive);
  const columns = [
    ["time", (event) => element("button", [clock(event.start)])],
    ["event", (event) => event.what],
    ["", (event) => event.text, "text"],
  ];
  fillTable(byId("events").querySelector("table"), columns, [...alerts, ...marks, ...faultEvents(drive)].sort((a, b) => a.start - b.start), visit);
  const watched = `watching for ${drive.alertKinds.join(", ") || "nothing"}`;
  byId("events").querySelector("h2").textContent = `${counted(alerts.length, "alert")} (${watched}), ${counted(marks.length, "mark")}`;
}

function visit(event) {
  zoom(Math.min(event.first ?? Infinity, event.start) - 15, event.end + 10);
  if (event.first !== undefined) hear(utteranceNear(event.first + 0.001, Infinity));
  canvas.scrollIntoView({ block: "nearest" });
}
