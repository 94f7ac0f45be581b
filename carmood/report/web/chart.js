// The drive over time: drawing it, zooming it, and choosing an utterance in it.

const canvas = byId("chart");
// The lanes are painted here, so that a moving cursor costs one copy.
const backdrop = document.createElement("canvas");
const LANE_GAP_PX = 4, AXIS_PX = 20, REACH_PX = 12, DRAG_PX = 6, MIN_SPAN_S = 2;
// `painted` is the span that the backdrop shows, and `placed` its lanes.
let chartScale = 1, painted, placed, dragged;

function drawChart(width = canvas.clientWidth, scale = devicePixelRatio) {
  const lanes = lanesOf(view.drive), bottom = sum(lanes.map(([, height]) => height + LANE_GAP_PX));
  Object.assign(plot, { left: width < 600 ? 80 : 100, right: width });
  chartScale = scale;
  for (const each of [canvas, backdrop]) [each.width, each.height] = [width * scale, (bottom + AXIS_PX) * scale];
  const pen = backdrop.getContext("2d");
  pen.scale(scale, scale);
  Object.assign(pen, { font: `${width < 600 ? 10 : 12}px system-ui, sans-serif`, textBaseline: "middle" });
  let y = 0;
  placed = [];
  for (const [name, height, paint, events = []] of lanes) {
    pen.fillStyle = QUIET;
    pen.fillText(name, 0, y + height / 2, plot.left - 6);
    paintLane(y, height, paint);
    placed.push({ y, height, paint, events });
    y += height + LANE_GAP_PX;
  }
  paintAxis(pen, bottom - LANE_GAP_PX);
  painted = [view.from, view.to];
  drawCursors();
}

// After a label or a choice, the other lanes need painting only if the span has moved.
function updateChart() {
  if (painted[0] !== view.from || painted[1] !== view.to) return drawChart();
  const { y, height } = placed.find((lane) => lane.paint === paintLabels);
  paintLane(y, height, paintLabels);
  drawCursors();
}

function paintLane(y, height, paint) {
  const pen = backdrop.getContext("2d");
  const gaps = spansOf(view.drive.states, view.drive.end).filter((each) => each.name === "gap" && !each.valid);
  pen.save();
  pen.beginPath();
  pen.rect(plot.left, y, plot.right - plot.left, height);
  pen.fillStyle = PAPER;
  pen.fill();
  pen.clip();
  paint(pen, y, height);
  // Nothing is known of a gap, not even whether an alert held.
  pen.globalAlpha = 1;
  for (const gap of paint === paintLabels ? [] : gaps) {
    paintSpan(pen, gap, y, height, "#fff", paint === paintState ? "unknown" : "", QUIET);
  }
  pen.restore();
}

function paintAxis(pen, y) {
  const least = ((view.to - view.from) * 70) / (plot.right - plot.left);
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800].find((s) => s >= least) ?? Math.ceil(least / 3600) * 3600;
  pen.fillStyle = QUIET;
  for (let t = Math.ceil(view.from / step) * step; t <= view.to; t += step) {
    pen.fillRect(xOf(t), y, 1, 5);
    if (xOf(t) + pen.measureText(wholeClock(t)).width < plot.right) pen.fillText(wholeClock(t), xOf(t), y + 14);
  }
}

function drawCursors() {
  if (!backdrop.width) return;
  const pen = canvas.getContext("2d"), height = canvas.height / chartScale - AXIS_PX - LANE_GAP_PX;
  pen.reset();
  pen.drawImage(backdrop, 0, 0);
  pen.scale(chartScale, chartScale);
  pen.rect(plot.left, 0, plot.right, height);
  pen.clip();
  if (view.chosen && !printing) {
    const [x, width] = barOf(view.chosen);
    Object.assign(pen, { strokeStyle: "#0b5cad", lineWidth: 1.5 });
    pen.strokeRect(x - 1, 1, width + 2, height - 2);
  }
  if (dragged) paintSpan(pen, { start: tOf(Math.min(...dragged)), end: tOf(Math.max(...dragged)) }, 0, height, "#0b5cad33");
  if (playing) paintSpan(pen, { start: playedTime(), end: playedTime() }, 0, height, INK);
}

function setSpan(start, end) {
  const { drive } = view, span = Math.max(Math.min(end - start, drive.end - drive.start), MIN_SPAN_S);
  view.from = Math.max(Math.min(start, drive.end - span), drive.start);
  view.to = view.from + span;
}

function zoom(start, end) {
  setSpan(start, end);
  drawChart();
  writeAddress();
}

// Zooming keeps the chosen utterance in sight.
function zoomBy(factor) {
  const centre = view.chosen && inView(view.chosen) ? middle(view.chosen) : (view.from + view.to) / 2;
  const half = (factor * (view.to - view.from)) / 2;
  zoom(centre - half, centre + half);
}

function bringIntoView(span) {
  const half = (view.to - view.from) / 2;
  if (span.start < view.from || span.end > view.to) setSpan(middle(span) - half, middle(span) + half);
}

function nearest(spans, t, reach) {
  const distance = (each) => Math.max(each.start - t, t - each.end, 0);
  const found = spans.reduce((best, each) => (best && distance(best) <= distance(each) ? best : each), undefined);
  return found && distance(found) <= reach ? found : undefined;
}

const utteranceNear = (t, reach) => nearest(view.drive.utterances, t, reach);

const pan = (share) => () => zoom(view.from + share * (view.to - view.from), view.to + share * (view.to - view.from));
byId("earlier").onclick = pan(-0.5);
byId("later").onclick = pan(0.5);
byId("in").onclick = () => zoomBy(0.5);
byId("out").onclick = () => zoomBy(2);
byId("all").onclick = () => zoom(view.drive.start, view.drive.end);

const pointerX = (event) => event.clientX - canvas.getBoundingClientRect().left;
canvas.onpointerdown = (event) => {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  dragged = [pointerX(event), pointerX(event)];
};
canvas.onpointermove = (event) => {
  if (!dragged) return;
  dragged[1] = pointerX(event);
  drawCursors();
};
canvas.onpointercancel = () => {
  dragged = undefined;
  drawCursors();
};
canvas.onpointerup = ({ offsetY }) => {
  if (!dragged) return;
  const [left, right] = [Math.min(...dragged), Math.max(...dragged)], t = tOf(dragged[0]), reach = tOf(plot.left + REACH_PX) - view.from;
  const event = nearest(placed.findLast((lane) => lane.y <= offsetY)?.events ?? [], t, reach), utterance = utteranceNear(t, reach);
  if (right - left > DRAG_PX) zoom(tOf(left), tOf(right));
  else if (event) visit(event);
  else if (utterance) hear(utterance);
  canvas.onpointercancel();
};
