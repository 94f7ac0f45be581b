// A drive's labels are those of the file beside it, with the edits that the browser keeps laid over them.
// All their times count from the start of the file. An edit whose emotion is null takes a label away.

// What is left of a label after an utterance is cut out of it stays, if it is this long or holds another utterance.
const REMNANT_S = 5;

const undoable = [];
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
  const nothing = { edits: [], saved: true };
  try {
    return unstored.get(storageKey(drive)) ?? JSON.parse(localStorage.getItem(storageKey(drive))) ?? nothing;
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

// An edit remembers the labels that it replaced. Where the file now says something else, the file is the newer.
function pendingEdits(drive) {
  return kept(drive).edits.filter((edit) => {
    const filed = filedLabel(drive, edit);
    return filed !== edit.emotion && (filed === null || edit.replaced.includes(filed));
  });
}

const isUnsaved = (drive) => !kept(drive).saved && pendingEdits(drive).length > 0;

function labelsOf(drive) {
  if (!drive.labels) {
    const edits = pendingEdits(drive);
    const cut = (parts, edit) => parts.flatMap((part) => around(drive, part, edit));
    const rest = givenLabels(drive).flatMap((label) => edits.filter((edit) => touches(label, edit)).reduce(cut, [label]));
    drive.labels = [...rest, ...edits.filter((edit) => edit.emotion !== null)].sort((a, b) => a.start - b.start);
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

function setLabel(drive, utterance, emotion) {
  const span = inFile(drive, utterance), { edits } = kept(drive);
  const earlier = edits.filter((edit) => sameSpeech(edit, span));
  const replaced = [filedLabel(drive, span), ...earlier.flatMap((edit) => [edit.emotion, ...edit.replaced])];
  undoable.push({ drive, utterance, earlier });
  replaceEdits(drive, span, [{ ...span, emotion, replaced: [...new Set(replaced)] }]);
}

function replaceEdits(drive, span, edits) {
  keep(drive, { edits: [...kept(drive).edits.filter((edit) => !sameSpeech(edit, span)), ...edits], saved: false });
}

const canUndo = (drive) => undoable.some((step) => step.drive === drive);

// Gives the utterance whose label was put back.
function undoLabel(drive) {
  const [{ utterance, earlier }] = undoable.splice(undoable.findLastIndex((step) => step.drive === drive), 1);
  replaceEdits(drive, inFile(drive, utterance), earlier);
  return utterance;
}
