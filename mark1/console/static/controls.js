// Event handlers that translate clicks, strokes and dropped files into commands.

import { createElement, getElement } from "./dom.js";
import { createRetinaGrid, createUnitGrid } from "./lamps.js";

const MIN_POINT_DISTANCE = 0.008; // fraction of the retina's side
const DOWNLOAD_URL_LIFETIME_MS = 60_000;

export function bindControls(connection, localState, scheduleRender) {
  const showError = (message) => {
    localState.error = message;
    scheduleRender();
  };
  const dismissErrors = () => {
    localState.dismissedRefusal = connection.frame.heard;
    showError("");
  };
  for (const type of ["pointerdown", "keydown", "drop"]) addEventListener(type, dismissErrors, { capture: true });
  bindShortcuts(localState);
  bindCommandControls(connection);
  bindPlugControls(connection, localState, scheduleRender);
  bindRetina(connection, localState, showError);
  bindUnitSelection(connection, localState);
  bindLamps(connection, localState);
  getElement("edit-delays").onchange = scheduleRender;
  bindImageUpload(connection, showError);
  bindDownloadButtons(showError);
}

function bindShortcuts(localState) {
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") localState.pendingCordSign = 0;
    const key = event.key?.toLowerCase();
    const isTextField = event.target.matches("#label, #plug-source, [type=number]"); // which has its own undo
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || isTextField) return;
    event.preventDefault();
    getElement(key === "y" || event.shiftKey ? "redo" : "undo").click();
  });
}

function bindCommandControls(connection) {
  const { frame } = connection;
  const createThresholdCommand = (change) =>
    frame.unit && { do: "threshold", unit: frame.unit.place, threshold: frame.unit.threshold + change };
  const commandFactories = {
    run: () => ({ do: "run", on: !frame.running }),
    "step-slide": () => ({ do: "step", by: "slide" }),
    "step-event": () => ({ do: "step", by: "event" }),
    explain: () => ({ do: "explain", on: !frame.explanation || Boolean(frame.unit) }),
    skip: () => ({ do: "skip" }),
    undo: () => ({ do: "undo" }),
    redo: () => ({ do: "redo" }),
    "reset-potentiometers": () => ({ do: "forget" }),
    "reset-classes": () => ({ do: "forget", blank: true }),
    "disable-random-units": () => ({ do: "knock" }),
    "enable-all-units": () => ({ do: "repair" }),
    "deselect-unit": () => ({ do: "pick" }),
    "toggle-unit": () => frame.unit && { do: frame.unit.knocked ? "repair" : "knock", unit: frame.unit.place },
    "decrement-threshold": () => createThresholdCommand(-1),
    "increment-threshold": () => createThresholdCommand(1),
  };
  for (const [id, createCommand] of Object.entries(commandFactories)) {
    getElement(id).onclick = () => connection.sendWhenIdle(createCommand);
  }
  const paceSlider = getElement("pace");
  paceSlider.oninput = () => connection.sendCoalesced({ do: "pace", pace: paceSlider.valueAsNumber });
  getElement("teach").onsubmit = (event) => {
    event.preventDefault();
    connection.sendCommand({ do: "teach", label: getElement("label").value });
  };
}

function bindPlugControls(connection, localState, scheduleRender) {
  const form = getElement("plug-form");
  const nameField = getElement("plug-source");
  for (const button of document.querySelectorAll("[data-cord-sign]")) {
    const sign = Number(button.dataset.cordSign);
    button.onclick = ({ detail: clickCount }) => {
      localState.pendingCordSign = localState.pendingCordSign === sign ? 0 : sign;
      for (const control of form.elements) control.dataset.focusFallback = button.id;
      form.hidden = !localState.pendingCordSign;
      nameField.value = "";
      if (!clickCount) nameField.focus(); // only for a key press: after a tap, a phone's keyboard would cover the cells
      scheduleRender();
    };
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    const { frame } = connection;
    const sign = localState.pendingCordSign;
    connection.sendCommand({ do: "plug", unit: frame.unit.place, name: nameField.value, sign });
    connection.sendWhenIdle(() => {
      if (!frame.refusal) localState.pendingCordSign = 0; // a refused name stays, to be corrected
    });
  };
}

// `source` counts the S-cells first, then the A-units, then the R-units.
function plugCord(connection, localState, source) {
  const sign = localState.pendingCordSign;
  connection.sendCommand({ do: "cord", how: "plug", unit: connection.frame.unit.place, source, sign });
  localState.pendingCordSign = 0;
}

function bindLamps(connection, localState) {
  const container = getElement("r-units");
  container.onclick = ({ target }) => {
    const { rows, columns, aUnits } = connection.frame.about;
    const rUnit = [...container.children].indexOf(target.closest(".r-unit"));
    if (localState.pendingCordSign && rUnit >= 0) plugCord(connection, localState, rows * columns + aUnits + rUnit);
  };
}

function bindRetina(connection, localState, showError) {
  const { frame } = connection;
  const retina = getElement("retina");
  const fitCheckbox = getElement("fit");
  const createDrawCommand = () => ({
    do: "draw",
    strokes: structuredClone(localState.strokes), // the command may be queued while they grow
    fit: fitCheckbox.checked,
  });

  function appendPoint(event) {
    if (localState.strokes.flat().length >= frame.about.limits.points) {
      showError("The drawing is full; clear it to go on.");
      return;
    }
    if (event.type === "pointerdown") {
      localState.pointerId = event.pointerId;
      localState.strokes.push([]);
    }
    localState.strokes.at(-1).push(createRetinaGrid(frame.about).getPointerPosition(event));
    // The first point of a stroke is never coalesced, so that each stroke can be undone alone.
    if (event.type === "pointerdown") connection.sendCommand(createDrawCommand());
    else connection.sendCoalesced(createDrawCommand());
  }

  function handlePointerDown(event) {
    if (event.button !== 0 || localState.pointerId !== null || !connection.isOpen) return;
    if (localState.pendingCordSign) {
      plugCord(connection, localState, createRetinaGrid(frame.about).getPointerCellIndex(event));
      return;
    }
    // A drawing with a label has been taught, so this stroke starts a new one.
    if (frame.label !== null && !connection.isBusy) localState.strokes = [];
    retina.setPointerCapture(event.pointerId);
    appendPoint(event);
  }

  function handlePointerMove(event) {
    if (event.pointerId !== localState.pointerId) return;
    const [x, y] = createRetinaGrid(frame.about).getPointerPosition(event);
    const [previousX, previousY] = localState.strokes.at(-1).at(-1);
    if (Math.hypot(x - previousX, y - previousY) >= MIN_POINT_DISTANCE) appendPoint(event);
  }

  function handlePointerUp(event) {
    if (event.pointerId === localState.pointerId) localState.pointerId = null;
  }

  retina.addEventListener("pointerdown", handlePointerDown);
  // Unlike pointermove, pointerrawupdate does not wait for the next screen refresh, but not every browser has it.
  retina.addEventListener("pointerrawupdate", handlePointerMove);
  retina.addEventListener("pointermove", handlePointerMove);
  retina.addEventListener("pointerup", handlePointerUp);
  retina.addEventListener("pointercancel", handlePointerUp);
  fitCheckbox.onchange = () => connection.sendCommand({ do: "fit", fit: fitCheckbox.checked });
  getElement("clear").onclick = () => {
    localState.strokes = [];
    connection.sendCommand(createDrawCommand());
  };
}

function bindUnitSelection(connection, localState) {
  const { frame } = connection;
  const relays = getElement("relays");
  const isVisible = (gridIndex) => gridIndex >= 0 && gridIndex < frame.about.aShown;
  const createPickCommand = (gridIndex) => ({ do: "pick", unit: frame.about.aFirst + gridIndex });
  relays.onclick = (event) => {
    const { rows, columns, aFirst } = frame.about;
    const gridIndex = createUnitGrid(frame.about).getPointerCellIndex(event);
    if (!isVisible(gridIndex)) return;
    if (localState.pendingCordSign) plugCord(connection, localState, rows * columns + aFirst + gridIndex);
    else connection.sendCommand(createPickCommand(gridIndex));
  };
  relays.onkeydown = (event) => {
    const { columns } = createUnitGrid(frame.about);
    const offset = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (!offset) return;
    event.preventDefault();
    connection.sendWhenIdle(() => {
      const gridIndex = frame.unit ? frame.unit.place - frame.about.aFirst + offset : 0;
      return isVisible(gridIndex) && createPickCommand(gridIndex);
    });
  };
}

function bindImageUpload(connection, showError) {
  async function uploadImage(file) {
    const maxBytes = connection.frame.about.limits.picture;
    if (!file) {
      showError("Drop a picture file, such as a PNG or a JPEG.");
    } else if (file.size > maxBytes) {
      showError(`${file.name} is larger than ${maxBytes >> 20} MB; scale it down.`);
    } else {
      try {
        connection.sendCommand(await file.arrayBuffer());
      } catch {
        showError(`${file.name} cannot be read.`);
      }
    }
  }

  const fileInput = getElement("file");
  getElement("open-file").onclick = () => fileInput.click();
  fileInput.onchange = async () => {
    await uploadImage(fileInput.files[0]);
    fileInput.value = "";
  };
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    uploadImage(event.dataTransfer.files[0]);
  });
}

function bindDownloadButtons(showError) {
  for (const button of document.querySelectorAll("[data-download]")) {
    const fileName = button.dataset.download;
    button.onclick = async () => {
      const response = await fetch(fileName);
      if (!response.ok) {
        showError(await response.text());
        return;
      }
      const url = URL.createObjectURL(await response.blob());
      createElement("a", { href: url, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_URL_LIFETIME_MS);
    };
  }
}
