// Plays a moving slide. The server computes the signals at the end of each frame.

import { getElement, setText } from "./dom.js";

const FRAME_INTERVAL_MS = 500;

let timer = null;

export function bindPlayback(connection, scheduleRender) {
  const { frame } = connection;

  function showNextFrame() {
    const index = frame.frameIndex === null ? 0 : frame.frameIndex + 1;
    const isPastEnd = index >= frame.frameCount;
    connection.sendCommand({ do: "frame", index: isPastEnd ? null : index });
    if (isPastEnd) stopPlayback();
  }

  function handleTimer() {
    if (connection.isBusy) return;
    if (frame.frameIndex === null) stopPlayback(); // another picture, or training, has replaced the slide
    else showNextFrame();
    scheduleRender();
  }

  getElement("play").onclick = () => {
    if (timer) {
      stopPlayback();
    } else {
      timer = setInterval(handleTimer, FRAME_INTERVAL_MS);
      showNextFrame();
    }
    scheduleRender();
  };
}

function stopPlayback() {
  clearInterval(timer);
  timer = null;
}

export function renderPlayback({ frameCount }) {
  getElement("play").hidden = frameCount < 2;
  setText(getElement("play"), timer ? "Stop" : "Play");
}
