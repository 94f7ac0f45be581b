// All drives at a glance.

function sharesOf(drive) {
  const parts = drive.speech.map(([name, seconds]) => {
    const part = element("span", [], { title: `${name} ${percent(seconds, speechOf(drive))}` });
    Object.assign(part.style, { flexGrow: (100 * seconds) / (speechOf(drive) || 1), background: colour(name) });
    return part;
  });
  return element("div", parts, { className: "shares" });
}

function labelsCell(drive) {
  const warning = drive.labelling.fault ? ", cannot be saved" : isUnsaved(drive) ? ", not saved" : "";
  return element("span", [`${labelsOf(drive).length}${warning}`], { className: warning ? "unsaved" : "" });
}

function nameCell(drive) {
  const damage = element("span", [drive.warnings.length ? " damaged" : ""], { className: "unsaved", title: drive.warnings.join("\n") });
  return element("span", [element("a", [drive.name], { href: addressOf(drive) }), damage]);
}

function showOverview() {
  fillFacts(byId("totals"), data.drives);
  fillLegend(byId("fleet-legend"), data.drives);
  byId("unread").hidden = !data.unread.length;
  byId("unread").querySelector("h2").textContent = `${counted(data.unread.length, "drive")} could not be replayed`;
  const faults = data.unread.map(([name, why]) => element("li", [element("b", [name]), `\n${why}`]));
  byId("unread").querySelector("ul").replaceChildren(...faults);
  byId("save-all").disabled = !changedDrives().length;
  fillTable(byId("drives"), [
    ["drive", nameCell, "text"],
    ["length", (drive) => wholeClock(drive.end - drive.start)],
    ["state valid", (drive) => percent(drive.valid, drive.end - drive.start), "medium"],
    ["utterances", (drive) => drive.count, "medium"],
    ["share of speech", sharesOf, "medium"],
    ["unsure", (drive) => percent(drive.speech.at(-1)[1], speechOf(drive)), "medium"],
    ["alerts", (drive) => drive.alerts.length],
    ["marks", (drive) => drive.marks.length],
    ["labels", labelsCell],
  ], data.drives);
}

byId("save-all").onclick = () => {
  byId("saved-all").textContent = saveAll();
  showOverview();
};
