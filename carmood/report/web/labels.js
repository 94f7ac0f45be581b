// A drive's labels are those of the file beside it, with the edits that the browser keeps laid over them.
// All their times count from the start of the file. An edit whose emotion is null takes a label away.
// An edit notes the labels that it `replaced`, the file's first; the `page` that it was made on; the first `download`
// that held it; and the page from which on it is `retired`. A page goes by the time at which it was made.

// What is left of a label after an utterance is cut out of it stays, if it is this long or holds another utterance.
const REMNANT_S = 5;
const UNDO_STEPS = 1000;

// Edits that the browser refused to store, by the drive's key.
const unstored = new Map();

const storageKey = (drive) => `carmood labels ${drive.labelling.key}`;
const givenLabels = (drive) => drive.labelling.given.map(([start, end, emotion]) => ({ start, end, emotion }));
const touches = (a, b) => a.start <= b.end && b.start <= a.end;
const sameSpeech = (label, span) => holds(label, middle(span)) || holds(span, middle(label));

// A search for a span's emotion among labels in order of time. Where they overlap, the later one counts.
function finder(labels) {
  let latest = -Infinity;
  const reaches = labels.map((label) => (latest = Math.max(latest, label.end)));
  return (span) => {
    let low = 0, high = labels.length;
    while (low < high) {
      const half = (low + high) >> 1;
      if (labels[half].start <= span.end) low = half + 1;
      else high = half;
    }
    for (let index = low - 1; reaches[index] >= span.start; index--) {
      if (sameSpeech(labels[index], span)) return labels[index].emotion;
    }
    return null;
  };
}

const filedLabel = (drive, span) => (drive.findFiled ??= finder(givenLabels(drive)))(span);
const labelOf = (drive, utterance) => (drive.findLabel ??= finder(labelsOf(drive)))(inFile(drive, utterance));

function inFile(drive, utterance) {
  const time = (t) => Math.max(Math.round((t - drive.start) * 1000) / 1000, 0);
  return { start: time(utterance.start), end: time(utterance.end) };
}

// Read afresh each time, as another tab may have added to it.
function kept(drive) {
  const nothing = { edits: [], steps: [] };
  try {
    return { ...nothing, ...(unstored.get(storageKey(drive)) ?? JSON.parse(localStorage.getItem(storageKey(drive)))) };
  } catch {
    return nothing;
  }
}

function keep(drive, record) {
  try {
    localStorage.setItem(storageKey(drive), JSON.stringify(record));
    unstored.delete(storageKey(drive));
  } catch {
    unstored.set(storageKey(drive), record);
  }
  forgetLabels();
}

const forgetLabels = () => data.drives.forEach((drive) => (drive.labels = drive.findLabel = undefined));

// A file that holds one edit of a download was made from it, so what it lacks of that download was deleted on purpose.
// Retired edits are kept for older pages, which would otherwise save a file without them.
function retireEdits(drive) {
  const { saved, ...record } = kept(drive);
  // Release 0.2.0 noted only whether all edits were downloaded.
  const edits = record.edits.map((edit) => ({ page: 0, ...(saved && { download: 1 }), ...edit }));
  const older = edits.filter((edit) => edit.page < data.made && !(edit.retired <= data.made));
  const filed = older.filter((edit) => filedLabel(drive, edit) === edit.emotion && edit.replaced[0] !== edit.emotion);
  const reached = filed.reduce((latest, edit) => Math.max(latest, edit.download ?? 0), 0);
  for (const edit of [...filed, ...older.filter((each) => each.download <= reached)]) edit.retired = data.made;
  if (older.length) keep(drive, { ...record, edits });
}

// Where the file says something that an edit did not replace, the file is the newer.
function pendingEdits(drive) {
  return kept(drive).edits.filter((edit) => {
    const filed = filedLabel(drive, edit);
    return !(edit.retired <= data.made) && filed !== edit.emotion && (filed === null || edit.replaced.includes(filed));
  });
}

function labelsOf(drive) {
  if (!drive.labels) {
    const edits = pendingEdits(drive);
    const cut = (parts, edit) => parts.flatMap((part) => around(drive, part, edit));
    const left = (label, later) => later.filter((edit) => touches(label, edit)).reduce(cut, [label]);
    const own = edits.flatMap((edit, index) => (edit.emotion === null ? [] : left(edit, edits.slice(index + 1))));
    drive.labels = [...givenLabels(drive).flatMap((label) => left(label, edits)), ...own].sort((a, b) => a.start - b.start);
  }
  return drive.labels;
}

// The parts of a label that an edit leaves.
function around(drive, label, edit) {
  if (!touches(label, edit)) return label;
  const parts = [{ ...label, end: edit.start }, { ...label, start: edit.end }].filter((part) => part.end > part.start);
  const hasSpeech = (part) => loaded(drive).utterances.some((each) => holds(part, middle(each) - drive.start));
  return parts.filter((part) => !sameSpeech(label, edit) || part.end - part.start >= REMNANT_S || hasSpeech(part));
}

function applyLabels(drive, labels, steps) {
  const record = kept(drive);
  for (const { start, end, emotion } of labels) {
    const span = { start, end }, earlier = record.edits.filter((edit) => sameSpeech(edit, span));
    const replaced = new Set([filedLabel(drive, span), ...earlier.flatMap((edit) => [edit.emotion, ...edit.replaced])]);
    const others = record.edits.filter((edit) => !earlier.includes(edit));
    record.edits = [...others, { ...span, emotion, replaced: [...replaced], page: data.made }];
  }
  keep(drive, { ...record, steps: steps.slice(-UNDO_STEPS) });
}

// One step for Undo, which holds what these spans were labelled before.
function setLabels(drive, labels) {
  const before = finder(labelsOf(drive));
  applyLabels(drive, labels, [...kept(drive).steps, labels.map(({ start, end }) => ({ start, end, emotion: before({ start, end }) }))]);
}

const discardEdits = (drive) => setLabels(drive, pendingEdits(drive).map((edit) => ({ ...edit, emotion: filedLabel(drive, edit) })));

// Gives the labels that were put back.
function undoLabels(drive) {
  const { steps } = kept(drive);
  applyLabels(drive, steps.at(-1), steps.slice(0, -1));
  return steps.at(-1);
}
