// One drive's page: its figures, and its alerts and marks.

const ATTRIBUTIONS = {
  position: "the driver is told from others by their seat",
  voice: "the driver is told from others by their voice",
  none: "nothing tells the driver from others, so the state follows the most alarming voice",
};

function openDrive(drive) {
  fillFacts(byId("facts"), [drive]);
  fillLegend(byId("legend"), [drive]);
  const sentences = drive.attributions.map(([t, how], index) => `${index ? `From ${clock(t)}` : "Here"} ${ATTRIBUTIONS[how]}.`);
  byId("attribution").textContent = sentences.join(" ");
  fillEvents(drive);
  const { given, sources } = drive.labelling;
  say(given.length ? `${counted(given.length, "label")} came from ${sources[0]}.` : "");
}

function fillEvents(drive) {
  const alerts = drive.alerts.map((alert) => {
    const levels = alert.levels.map(([t, level], index) => (index ? `${level} from ${clock(t)}` : level));
    const end = alert.ended ? `ended at ${clock(alert.end)}, ${alert.ended}` : "still active at the end";
    const causes = alert.causes.length ? [`caused by ${counted(alert.causes.length, "utterance")}`] : [];
    const text = [levels.join(", "), end, ...causes].join("; ");
    return { ...alert, what: badge(alert.kind, `${alert.kind} alert`), text, first: alert.causes[0] };
  });
  const marks = drive.marks.map(([t, text]) => {
    const first = drive.utterances.findLast((each) => each.worth === "mark" && each.start <= t && each.end > t - 30)?.start;
    return { start: t, end: t, what: "mark", text, first };
  });
  const columns = [
    ["time", (event) => element("button", [clock(event.start)])],
    ["event", (event) => event.what],
    ["", (event) => event.text, "text"],
  ];
  fillTable(byId("events").querySelector("table"), columns, [...alerts, ...marks].sort((a, b) => a.start - b.start), visit);
  const watched = `watching for ${drive.alertKinds.join(", ") || "nothing"}`;
  byId("events").querySelector("h2").textContent = `${counted(alerts.length, "alert")} (${watched}), ${counted(marks.length, "mark")}`;
}

function visit(event) {
  zoom(Math.min(event.first ?? Infinity, event.start) - 15, event.end + 10);
  canvas.scrollIntoView({ block: "nearest" });
  if (event.first !== undefined) hear(utteranceNear(event.first + 0.001, Infinity));
}
