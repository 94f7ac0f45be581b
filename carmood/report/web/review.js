// The panel in which one utterance after another is heard and labelled.

const CONTEXT_BEFORE_S = 8, CONTEXT_AFTER_S = 2;

const say = (text) => (byId("said").textContent = text);
const unlabelled = (utterance) => labelOf(view.drive, utterance) === null;

// The second click of a double click would act on an utterance that nobody has heard.
const once = (action) => (event) => event.detail < 2 && action();

const choices = [...data.choices, data.notTheDriver].map((emotion, index) => {
  const key = emotion === data.notTheDriver ? "0" : index < 9 ? String(index + 1) : "";
  const face = [...(key ? [element("kbd", [key]), " "] : []), badge(emotion)];
  return { emotion, key, button: element("button", face, { onclick: once(() => label(emotion)) }) };
});
byId("choices").append(...choices.map((choice) => choice.button));

function choose(utterance) {
  const wasInSight = rows.get(view.chosen)?.getBoundingClientRect().bottom < innerHeight && canvas.getBoundingClientRect().top < 0;
  view.chosen = utterance;
  bringIntoView(utterance);
  followChosen();
  if (wasInSight && !dragged) showChosenRow();
  showReview();
  updateChart();
  writeAddress();
}

function hear(utterance) {
  choose(utterance);
  play(utterance.start, utterance.end);
}

// The next one without a label. Those that were skipped come round again at the end.
// Whoever goes through a drive that is fully labelled gets the next in the list.
function moveOn(wasLabelled) {
  const all = queue(), place = all.indexOf(view.chosen);
  const next = [...all.slice(place + 1), ...all.slice(0, place)].find(unlabelled) ?? (wasLabelled && all[place + 1]);
  if (next) return hear(next);
  stop();
  choose(view.chosen);
  say(unlabelled(view.chosen) ? "Only this one has no label." : "Every utterance of this drive has a label.");
}

function step(rowsOn) {
  const all = queue(), next = all[all.indexOf(view.chosen) + rowsOn];
  if (next) hear(next);
  showChosenRow();
}

function label(emotion) {
  const wasLabelled = !unlabelled(view.chosen);
  setLabels(view.drive, [{ ...inFile(view.drive, view.chosen), emotion }]);
  say(`${clock(view.chosen.start)}: ${emotion ?? "no label"}`);
  if (emotion === null) choose(view.chosen);
  else moveOn(wasLabelled);
}

function showReview() {
  const { drive, chosen } = view, given = chosen ? labelOf(drive, chosen) : null;
  byId("when").textContent = chosen ? `${clock(chosen.start)} to ${clock(chosen.end)}` : "No speech was found.";
  const about = chosen && [chosen.whose === "not known" ? "speaker not known" : chosen.whose, worthOf(chosen)];
  byId("verdict").replaceChildren(...(chosen ? [verdictOf(chosen), ["", ...about.filter(Boolean)].join(" · ")] : []));
  byId("words").textContent = chosen?.text ? `“${chosen.text}”` : "";
  const filed = chosen ? filedLabel(drive, inFile(drive, chosen)) : null;
  const advice = chosen?.aside ? "If it is the driver after all, give it an emotion." : "";
  byId("advice").textContent = filed !== null && filed !== given ? `The file says ${filed}.` : advice;
  byId("listening").hidden = !hasAudio(drive);
  const remedy = drive.levels.length ? "To hear it, make the report with --with-audio." : "The drive holds no audio.";
  byId("silent").textContent = hasAudio(drive) ? "" : remedy;
  for (const button of byId("review").querySelectorAll("button")) button.disabled = !chosen;
  for (const { emotion, button } of choices) button.ariaPressed = emotion === given;
  byId("undo").disabled = !chosen || !kept(drive).steps.length;
  byId("discard").disabled = !pendingEdits(drive).length;
  byId("clear").disabled = given === null;
  byId("save").disabled = !canSave(drive);
  showProgress();
  showVotes();
}

function showProgress() {
  const { drive } = view, { fault } = drive.labelling;
  const done = drive.utterances.length - drive.utterances.filter(unlabelled).length;
  const risk = unstored.size ? "Not saved, and this browser will not keep them through a reload." : "Not saved yet.";
  const status = isDownloaded(drive) ? "Not saved until the download lies beside the drive." : risk;
  const unsaved = element("span", [isUnsaved(drive) ? status : ""], { className: "unsaved" });
  byId("progress").replaceChildren(`${done} of ${drive.utterances.length} labelled. `, unsaved);
  byId("unsavable").hidden = !fault;
  byId("unsavable").textContent = `${fault}\nTo save, mend that and make the report again. This browser keeps your labels.`;
}

function showVotes() {
  const { drive, chosen } = view;
  const share = (name, k) => ([, percents]) => {
    const cell = element("div", [percents[k]]);
    cell.style.background = `color-mix(in srgb, ${colour(name)} ${0.8 * percents[k]}%, transparent)`;
    return cell;
  };
  const heading = (name) => Object.assign(badge(name, name.slice(0, 3)), { title: name });
  const columns = [["votes, %", ([voter]) => spoken(voter)], ...drive.classes.map((name, k) => [heading(name), share(name, k)])];
  fillTable(byId("votes"), columns, Object.entries(chosen?.votes ?? {}));
  const details = [
    chosen && `Decided at ${clock(chosen.t)}.`,
    chosen?.arousal !== undefined && `Arousal ${chosen.arousal.toFixed(2)}.`,
    chosen?.snr !== undefined && `${Math.round(chosen.snr)} dB above the noise.`,
  ];
  byId("details").textContent = details.filter(Boolean).join(" ");
}

byId("play").onclick = () => (playing ? stop() : play(view.chosen.start, view.chosen.end));
byId("context").onclick = () => play(view.chosen.start - CONTEXT_BEFORE_S, view.chosen.end + CONTEXT_AFTER_S);
byId("skip").onclick = once(() => moveOn(!unlabelled(view.chosen)));
byId("clear").onclick = () => label(null);
byId("undo").onclick = () => {
  const labels = undoLabels(view.drive);
  hear(utteranceNear(view.drive.start + middle(labels[0]), Infinity));
  say(labels.length > 1 ? `${labels.length} changes are back.` : `${clock(view.chosen.start)}: undone`);
};
byId("discard").onclick = () => {
  say(`Discarded ${counted(pendingEdits(view.drive).length, "change")}. Undo takes that back.`);
  discardEdits(view.drive);
  showLabels();
};
byId("save").onclick = once(() => {
  say(saveDrive(view.drive));
  showReview();
});

function showLabels() {
  markRows();
  showReview();
  drawChart();
}

// A button that was clicked gives the focus up, or Space would press it again in place of playing.
// One that has just been disabled hands it to its neighbour.
byId("drive").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || list.contains(button)) return;
  if (event.detail) byId("review").focus({ preventScroll: true });
  else if (button.disabled && event.isTrusted) button.parentNode.querySelector("button:enabled")?.focus();
});

const press = (button) => () => button.click();
const KEYS = new Map([
  ...Object.entries({ p: "play", " ": "play", c: "context", s: "skip", u: "undo", x: "clear", d: "save", "+": "in", "-": "out" })
    .map(([key, id]) => [key, press(byId(id))]),
  ...choices.filter(({ key }) => key).map(({ key, button }) => [key, press(button)]),
  ["j", () => step(1)],
  ["k", () => step(-1)],
]);

// Every other key is the browser's.
document.addEventListener("keydown", (event) => {
  if (!view.drive || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === " " && (event.target.closest("button") || !hasAudio(view.drive))) return;
  // On some keyboards the digits need Shift.
  const key = /^Digit\d$/.test(event.code) && !event.shiftKey ? event.code.at(-1) : event.key.toLowerCase();
  if (!KEYS.has(key)) return;
  event.preventDefault();
  // A key that is held down must not label what nobody has heard.
  if (!event.repeat || "jk+-".includes(key)) KEYS.get(key)();
});
