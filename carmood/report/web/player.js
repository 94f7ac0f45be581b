// Plays one span of the open drive, and stops at its end.

const audio = byId("audio");
// The span that is playing, in the audio's own time, and the timer that watches for its end.
let playing, watching;

const hasAudio = (drive) => byId(`audio-${drive.number}`) !== null;

// The audio leaves out the gaps. A stretch is [stream time, audio time] where it resumes.
function convertTime(value, side) {
  const { stretches } = view.drive, index = Math.max(stretches.findLastIndex((each) => each[side] <= value), 0);
  const converted = value - stretches[index][side] + stretches[index][1 - side];
  return Math.max(Math.min(converted, stretches[index + 1]?.[1 - side] ?? Infinity), 0);
}

const playedTime = () => playing && convertTime(audio.currentTime, 1);

function loadAudio(drive) {
  stop();
  URL.revokeObjectURL(audio.src);
  audio.removeAttribute("src");
  if (!drive || !hasAudio(drive)) return;
  audio.src = URL.createObjectURL(new Blob([bytes(readBlock(`audio-${drive.number}`))], { type: "audio/ogg" }));
}

function play(start, end) {
  if (!hasAudio(view.drive)) return;
  const span = (playing = { start: convertTime(start, 0), end: convertTime(end, 0) });
  audio.currentTime = span.start;
  audio.play().catch((error) => {
    if (playing !== span) return;
    stop();
    say(`This browser cannot play the audio: ${error.message}`);
  });
  watch();
}

function watch() {
  clearTimeout(watching);
  const left = playing.end - audio.currentTime;
  if (left <= 0.005 || (audio.ended && !audio.seeking)) return stop();
  watching = setTimeout(watch, Math.min(1000 * left, 50));
  showPlaying((audio.currentTime - playing.start) / (playing.end - playing.start));
}

function stop() {
  if (!playing) return;
  clearTimeout(watching);
  playing = undefined;
  audio.pause();
  showPlaying(0);
}

function showPlaying(share) {
  byId("play").lastChild.textContent = playing ? "Stop" : "Play";
  byId("played").value = share;
  drawCursors();
}
