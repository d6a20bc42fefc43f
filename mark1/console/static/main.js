// Entry point. Renders the latest frame at most once per screen refresh. ../frames.py defines a frame's keys.

import { clearSizeCache } from "./canvas.js";
import { Connection } from "./connection.js";
import { bindControls } from "./controls.js";
import { renderCurve, renderScores } from "./curve.js";
import { getElement, setText } from "./dom.js";
import { drawEvidence, renderExplanation } from "./explanation.js";
import { preserveFocus } from "./focus.js";
import { formatCount, formatCountOf } from "./format.js";
import { renderInspector } from "./inspector.js";
import { createRetinaGrid, renderCords, renderRelays, renderRetina } from "./lamps.js";
import { bindPageControls, renderUploadedPage } from "./page.js";
import { bindPlayback, renderPlayback } from "./playback.js";
import { renderPotentiometers, renderRUnits, renderReading } from "./response.js";
import { renderStatus } from "./status.js";

// State that only this tab has.
const localState = {
  strokes: [], // including points that the server has not acknowledged
  pointerId: null, // of the pointer that is drawing
  pendingCordSign: 0, // 1 or −1 while the next click on a cell, A-unit or lamp plugs a cord
  error: "",
  dismissedRefusal: -1, // `frame.heard` when the user last acted; that refusal is no longer shown
};
const connection = new Connection(scheduleRender);
let isRenderScheduled = false;
let renderedFrame = {};

function scheduleRender() {
  if (!isRenderScheduled) requestAnimationFrame(() => preserveFocus(renderPage));
  isRenderScheduled = true;
}

function renderPage() {
  isRenderScheduled = false;
  const { frame } = connection;
  document.body.ariaBusy = connection.isBusy;
  document.body.classList.toggle("disconnected", !connection.isOpen);
  if (!frame.unit) localState.pendingCordSign = 0;
  renderStatus(connection, localState);
  if (!connection.isOpen) return;

  if (!connection.isBusy && localState.pointerId === null) localState.strokes = structuredClone(frame.strokes);
  const hasChanged = (...keys) => ["about", ...keys].some((key) => frame[key] !== renderedFrame[key]);
  renderUploadedPage(frame, connection);
  renderControls(frame);
  renderCaptions(frame);
  renderScores(frame);
  renderReading(frame, connection);
  renderInspector(frame, connection);
  renderExplanation(frame, connection);
  renderPlayback(frame);
  if (hasChanged("potentiometers", "relays", "reach")) renderPotentiometers(frame);
  if (hasChanged("meters", "words", "label", "correction", "motorsRunning")) renderRUnits(frame);
  if (hasChanged("relays")) renderRelays(frame);
  if (hasChanged("curve", "testCurve", "marks")) renderCurve(frame);
  if (hasChanged("unit")) renderCords(frame);
  const retinaContext = renderRetina(frame, localState.strokes);
  const evidence = !frame.unit && frame.explanation?.evidence; // a selected unit's cords have + and − too
  if (evidence) drawEvidence(retinaContext, createRetinaGrid(frame.about), evidence);
  renderedFrame = { ...frame };
  document.dispatchEvent(new CustomEvent("painted", { detail: frame })); // the benchmark listens for this
}

function renderControls(frame) {
  const { paces, limits } = frame.about;
  setText(getElement("run"), frame.running ? "Pause" : "Train");
  for (const id of ["run", "step-slide", "step-event"]) getElement(id).disabled = !frame.hasSlides;
  getElement("pace").max = paces.length - 1;
  if (!connection.isBusy) {
    getElement("pace").value = frame.pace;
    getElement("fit").checked = frame.fit;
  }
  setText(getElement("pace-name"), formatPace(paces[frame.pace]));
  for (const id of ["undo", "redo"]) {
    const button = getElement(id);
    button.disabled = !frame[id];
    button.title = frame[id] ? `${button.textContent} ${frame[id]}` : "";
  }
  getElement("enable-all-units").disabled = !frame.knocked;
  for (const id of ["label", "plug-source"]) getElement(id).maxLength = limits.label;
  getElement("plug-form").hidden = !localState.pendingCordSign;
  for (const button of document.querySelectorAll("[data-cord-sign]")) {
    button.ariaPressed = localState.pendingCordSign === Number(button.dataset.cordSign);
  }
}

function formatPace(pace) {
  if (pace === null) return "flat out";
  if (pace === 1) return "real time";
  return pace < 1 ? `slow, ${pace}×` : `${formatCount(pace)}×`;
}

function renderCaptions({ about, strokes, fit, closed, knocked, character, failed, frameIndex, frameCount }) {
  const drawingCaption = fit ? "your drawing, centred" : "your drawing";
  let pictureCaption = character === null ? "draw, or drop a picture" : `character ${formatCount(character + 1)}`;
  if (frameIndex !== null) pictureCaption = `frame ${frameIndex + 1} of ${frameCount}`;
  setText(getElement("retina-caption"), strokes.length ? drawingCaption : pictureCaption);

  let relaysCaption = `${formatCount(closed)} of ${formatCount(about.aUnits)} closed`;
  if (knocked) relaysCaption += `, ${formatCount(knocked)} knocked out`;
  setText(getElement("relays-caption"), relaysCaption + about.aShownNote);

  const failedParts = [
    failed.cells && `□ ${formatCountOf(failed.cells, "cell")}`,
    failed.relays && `□ ${formatCountOf(failed.relays, "relay")}`,
    failed.motors && `◣ ${formatCountOf(failed.motors, "motor")}`,
  ].filter(Boolean);
  setText(getElement("fault-legend"), failedParts.length ? `Failed: ${failedParts.join(", ")}` : "");
}

bindControls(connection, localState, scheduleRender);
bindPageControls(connection);
bindPlayback(connection, scheduleRender);
const resizeObserver = new ResizeObserver(() => {
  clearSizeCache();
  renderedFrame = {};
  if (connection.isOpen) scheduleRender();
});
for (const element of document.querySelectorAll("main, .card, #r-units")) resizeObserver.observe(element);
