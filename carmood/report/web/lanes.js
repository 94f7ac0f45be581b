// The chart's lanes. Each paints the span in view between y and y + height.

const INK = "#1f2933", QUIET = "#56616d", PAPER = "#f3f5f7";
const MIN_BAR_PX = 2;
// The pixels between which the span in view is drawn.
const plot = { left: 0, right: 0 };

const xOf = (t) => plot.left + ((t - view.from) / (view.to - view.from)) * (plot.right - plot.left);
const tOf = (x) => view.from + ((x - plot.left) / (plot.right - plot.left)) * (view.to - view.from);
const inView = (span) => span.end >= view.from && span.start <= view.to;
const visible = (wanted) => view.drive.utterances.filter((each) => inView(each) && wanted(each));

// [start, ...] at each change becomes spans.
const spansOf = (changes, end) =>
  changes.map(([start, name, valid], index) => ({ start, end: changes[index + 1]?.[0] ?? end, name, valid }));

// A bar that is widened to be seen stays centred, so that a click on it is nearest to its own utterance.
function barOf(span) {
  const width = Math.max(xOf(span.end) - xOf(span.start), MIN_BAR_PX);
  return [xOf(middle(span)) - width / 2, width];
}

function paintSpan(pen, span, y, height, fill, text = "", ink = "#000") {
  const [x, width] = barOf(span), textX = Math.max(x, plot.left) + 4;
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
  pen.fillStyle = ink;
  if (text && width > 20 && textX + pen.measureText(text).width + 2 < x + width) pen.fillText(text, textX, y + height / 2 + 1);
}

function paintPoints(pen, y, height, points) {
  pen.fillStyle = INK;
  points.forEach(([t, text], index) => {
    const x = Math.min(xOf(t), plot.right - 2), room = Math.min(xOf(points[index + 1]?.[0] ?? Infinity), plot.right) - x;
    pen.fillRect(xOf(t) > plot.right ? -9 : x, y, 2, height);
    if (pen.measureText(text).width + 8 < room) pen.fillText(text, x + 5, y + height / 2 + 1);
  });
}

const paintAlerts = (kind) => (pen, y, height) => {
  for (const alert of view.drive.alerts.filter((each) => each.kind === kind && inView(each))) {
    for (const level of spansOf(alert.levels, alert.end)) {
      if (level.name === "warning") paintSpan(pen, level, y, height, colour(kind), level.name, kind === "agitation" ? "#fff" : "#000");
      else paintSpan(pen, level, y, height, `color-mix(in srgb, ${colour(kind)} 40%, white)`, level.name);
    }
  }
};

function paintState(pen, y, height) {
  for (const state of spansOf(view.drive.states, view.drive.end).filter((each) => inView(each) && each.end > each.start)) {
    if (state.valid) paintSpan(pen, state, y, height, colour(state.name), state.name);
    else paintSpan(pen, state, y, height, "transparent", `unknown: ${spoken(state.name)}`, QUIET);
  }
}

function paintLevel(pen, y, height) {
  const { stretches, levels } = view.drive, peaks = new Uint8Array(plot.right), step = data.levelStep;
  stretches.forEach(([t, offset], index) => {
    const indexOf = (time) => (time - t + offset) / step;
    const stop = Math.min((stretches[index + 1]?.[1] ?? Infinity) / step, levels.length, indexOf(view.to));
    for (let i = Math.max(Math.ceil(offset / step), Math.floor(indexOf(view.from))); i < stop; i++) {
      const start = t + i * step - offset, last = Math.min(xOf(start + step), plot.right);
      for (let x = Math.max(Math.floor(xOf(start)), plot.left); x < last; x++) peaks[x] = Math.max(peaks[x], levels[i]);
    }
  });
  pen.fillStyle = "#8a95a1";
  // The lane spans the 70 dB below full scale.
  peaks.forEach((peak, x) => pen.fillRect(x, y + height, 1, -height * Math.max(1 + (peak + data.quietestDb) / 70, 0)));
}

function paintUtterances(pen, y, height) {
  for (const each of visible((utterance) => !utterance.aside)) {
    paintSpan(pen, each, y, height - 7, colour(each.emotion ?? "unsure"));
    if (!each.caused) continue;
    const x = xOf(middle(each));
    pen.fillStyle = INK;
    pen.fill(new Path2D(`M${x} ${y + height - 6} l4 6 h-8 z`));
  }
}

function paintAside(pen, y, height) {
  for (const each of visible((utterance) => utterance.aside)) paintSpan(pen, each, y, height, colour(each.whose), each.whose, "#fff");
}

function paintLabels(pen, y, height) {
  for (const { start, end, emotion } of labelsOf(view.drive)) {
    const span = { start: start + view.drive.start, end: end + view.drive.start };
    if (inView(span)) paintSpan(pen, span, y, height, colour(emotion));
  }
}

function paintArousal(pen, y, height) {
  for (const each of visible((utterance) => utterance.arousal !== undefined)) {
    paintSpan(pen, each, y + (1 - each.arousal) * (height - 3), 3, INK);
  }
}

// [x, width, probabilities]. Utterances that begin in the same pixel column show their mean by duration.
function columnsOf(voter) {
  const columns = new Map();
  for (const each of visible((utterance) => utterance.votes?.[voter])) {
    const [x, width] = barOf(each).map(Math.round), before = columns.get(x)?.[2];
    columns.set(x, [x, width, each.votes[voter].map((share, k) => share * (each.end - each.start) + (before?.[k] ?? 0))]);
  }
  return [...columns.values()].map(([x, width, weights]) => [x, width, weights.map((each) => each / (sum(weights) || 1))]);
}

function paintProbabilities(pen, y, height) {
  for (const [x, width, shares] of columnsOf("result")) {
    let bottom = y + height;
    shares.forEach((share, k) => {
      pen.fillStyle = colour(view.drive.classes[k]);
      pen.fillRect(x, (bottom -= share * height), width, share * height);
    });
  }
}

const paintVotes = (voter) => (pen, y, height) => {
  for (const [x, width, shares] of columnsOf(voter)) {
    pen.fillStyle = colour(view.drive.classes[likeliest(shares)]);
    pen.globalAlpha = 0.15 + 0.85 * Math.max(...shares);
    pen.fillRect(x, y, width, height);
  }
};

// [name, height, paint, the events that a click goes to] for each lane that the drive has something to show in.
function lanesOf(drive) {
  const any = (wanted) => drive.utterances.some(wanted), points = (list) => (...where) => paintPoints(...where, list);
  const outbursts = drive.utterances.filter((each) => each.outburst).map((each) => [each.start, each.outburst]);
  const kinds = new Set([...drive.alertKinds, ...drive.alerts.map((alert) => alert.kind)]);
  return [
    drive.marks.length && ["marks", 18, points(drive.marks), markEvents(drive)],
    ...[...kinds].map((kind) => [`${kind} alert`, 18, paintAlerts(kind), alertEvents(drive).filter((each) => each.kind === kind)]),
    ["state", 18, paintState],
    drive.levels.length && ["level", 40, paintLevel],
    [any((each) => each.votes && each.whose !== "the driver") ? "speech" : "driver", 25, paintUtterances],
    any((each) => each.aside) && ["set aside", 18, paintAside],
    outbursts.length && ["outbursts", 18, points(outbursts)],
    ["your labels", 18, paintLabels],
    any((each) => each.arousal !== undefined) && ["arousal", 36, paintArousal],
    ["probabilities", 84, paintProbabilities],
    ...drive.voters.filter((name) => name !== "result").map((name) => [spoken(name), 12, paintVotes(name)]),
  ].filter(Boolean);
}
