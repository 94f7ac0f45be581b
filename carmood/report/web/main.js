// The address says what is on show, so that Back, a reload and a copied link all lead to the same place.

const PRINTED_PX = 720;
let printing = false;
const several = data.drives.length + data.unread.length > 1;

const addressOf = (drive, place = {}) => `#${new URLSearchParams({ drive: drive.name, ...place })}`;

function writeAddress() {
  const place = { from: view.from.toFixed(2), to: view.to.toFixed(2) };
  if (view.chosen) place.at = middle(view.chosen).toFixed(2);
  if (view.byTime) place.order = "time";
  history.replaceState(null, "", addressOf(view.drive, place));
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const number = (name) => (Number.isFinite(parseFloat(address.get(name))) ? parseFloat(address.get(name)) : undefined);
  const drive = several ? data.drives.find((each) => each.name === address.get("drive")) : data.drives[0];
  if (drive !== view.drive) loadAudio(drive);
  view.drive = drive && loaded(drive);
  showHeader(drive);
  if (!drive) return showOverview();
  view.byTime = address.get("order") === "time";
  view.chosen = utteranceNear(number("at") ?? -Infinity, 1) ?? queue().find(unlabelled) ?? queue()[0];
  setSpan(number("from") ?? drive.start, number("to") ?? drive.end);
  openDrive(drive);
  fillList(pageOfChosen());
  showReview();
  drawChart();
}

function showHeader(drive) {
  byId("name").textContent = document.title = drive?.name ?? `${counted(data.trips.length, "drive")} in ${data.folder}`;
  byId("overview").hidden = Boolean(drive);
  byId("drive").hidden = !drive;
  byId("places").hidden = !(drive && several);
  byId("home").textContent = `All drives${data.unread.length ? ` (${data.unread.length} not replayed)` : ""}`;
  for (const [id, offset] of [["previous", -1], ["next", 1]]) {
    const other = drive && data.drives[drive.number + offset];
    if (other) byId(id).href = addressOf(other);
    else byId(id).removeAttribute("href");
  }
}

window.onhashchange = () => {
  followAddress();
  byId("name").focus();
};
window.onresize = () => view.drive && !printing && drawChart();
window.onstorage = () => {
  forgetLabels();
  if (view.drive) showLabels();
  else showOverview();
};
window.onbeforeunload = (event) => {
  if (unstored.size && data.drives.some(isUnsaved)) event.preventDefault();
};
window.onbeforeprint = () => {
  printing = true;
  stop();
  if (!view.drive) return;
  fillList(0, Infinity);
  drawChart(PRINTED_PX, 3);
};
window.onafterprint = () => {
  printing = false;
  if (!view.drive) return;
  fillList(pageOfChosen());
  drawChart();
};

byId("bundle").textContent = `carmood, bundle ${data.bundle}`;
data.drives.forEach(retireEdits);
followAddress();
