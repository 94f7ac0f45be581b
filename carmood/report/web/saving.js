// Labels as the CSV that carmood reads beside a drive. Each function that saves gives what to tell the user.

const baseName = (path) => path.split("/").pop();
const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
// A spreadsheet takes a cell that begins with one of these for a formula, even in quotes.
const asText = (cell) => quoted(/^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell);

const digestOf = (drive) => crc32(new TextEncoder().encode(labelsOf(drive).map((each) => [each.start, each.end, each.emotion]).join()));
const lastDownload = (drive) => (kept(drive).download?.page === data.made ? kept(drive).download.digest : undefined);
const isDownloaded = (drive) => lastDownload(drive) !== undefined && lastDownload(drive) === digestOf(drive);
// A page cannot see whether a download arrived, so only the next report can find labels saved.
const isUnsaved = (drive) => pendingEdits(drive).length > 0 || (lastDownload(drive) !== undefined && !isDownloaded(drive));

// With no label left, a file is still needed to replace the one that has some.
const canSave = (drive) => !drive.labelling.fault && (labelsOf(drive).length > 0 || isUnsaved(drive) || isDownloaded(drive));

function csvOf(drive) {
  const worded = loaded(drive).utterances.filter((each) => each.text);
  const rows = labelsOf(drive).map((label) => {
    const within = worded.filter((each) => holds(label, middle(each) - drive.start));
    const words = label.emotion === data.notTheDriver ? "" : within.map((each) => each.text).join(" ");
    return [label.start, label.end, quoted(label.emotion), asText(baseName(drive.name)), asText(words)].join(",");
  });
  // The byte order mark tells spreadsheets that it is UTF-8.
  return `\ufeff${["start,end,emotion,drive,words", ...rows].join("\r\n")}\r\n`;
}

function download(name, blob, drives) {
  const link = element("a", [], { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  for (const drive of drives) {
    const record = kept(drive), now = Date.now(), edits = record.edits.map((edit) => ({ download: now, ...edit }));
    keep(drive, { ...record, edits, download: { page: data.made, digest: digestOf(drive) } });
  }
}

// carmood refuses a drive with two label files that differ.
function superseded(drives) {
  const names = drives.flatMap(({ labelling }) => labelling.sources.filter((name) => name !== baseName(labelling.file)));
  return names.length ? ` The labels of ${names.join(", ")} are included, so move that away.` : "";
}

function saveDrive(drive) {
  const name = baseName(drive.labelling.file);
  download(name, new Blob([csvOf(drive)], { type: "text/csv" }), [drive]);
  return `Move the download beside ${drive.name}, in the place of any earlier one.${superseded([drive])}`;
}

// Files that nothing was changed in stay out, so that unpacking leaves them as they are.
const changedDrives = () => data.drives.filter((drive) => canSave(drive) && (isUnsaved(drive) || isDownloaded(drive)));

function saveAll() {
  const drives = changedDrives();
  download("labels.zip", zip(drives.map((drive) => [drive.labelling.file, csvOf(drive)])), drives);
  return `Unpack labels.zip in the folder “${data.folder}”, and each of its ${counted(drives.length, "file")} lies beside its drive.${superseded(drives)}`;
}
