// The selected A-unit's cords, threshold and potentiometers. In a frame, `unit.place` is its index.

import { createElement, getElement, setText, updateChildren } from "./dom.js";

// A slider's position, from −1 to 1, is raised to this power, so that it is finest near zero, where most volts lie.
const SLIDER_EXPONENT = 3;
const KEY_STEP_VOLTS = {
  ArrowUp: 0.01,
  ArrowRight: 0.01,
  ArrowDown: -0.01,
  ArrowLeft: -0.01,
  PageUp: 0.1,
  PageDown: -0.1,
};

export function renderInspector({ about, unit, explanation }, connection) {
  getElement("introduction").hidden = Boolean(unit || explanation);
  getElement("unit").hidden = !unit;
  getElement("deselect-unit").hidden = !unit;
  setText(getElement("machine-description"), `${about.name}: ${about.line}`);
  setText(getElement("inspector-title"), unit ? formatTitle(unit) : explanation ? "WHY" : "HOW IT WORKS");
  if (!unit) return;

  setText(getElement("input-sum"), formatInputSum(unit) + formatSeizedMotors(unit));
  setText(getElement("threshold"), unit.knocked ? "∞" : unit.threshold);
  getElement("decrement-threshold").disabled = unit.knocked;
  getElement("increment-threshold").disabled = unit.knocked;
  setText(getElement("toggle-unit"), unit.knocked ? "Repair" : "Knock out");
  renderCordList(unit, about.exposure, connection);
  renderSliders(unit, about.endStop, connection);
}

function formatTitle(unit) {
  if (unit.fault) return `${unit.name}: ${unit.fault.toUpperCase()}`;
  if (unit.knocked) return `${unit.name}: KNOCKED OUT`;
  return `${unit.name}: ${unit.closed ? "CLOSED" : "OPEN"}`;
}

function formatInputSum({ excited, inhibited, threshold, knocked, closed, fault }) {
  if (knocked && !fault) return "It never closes.";
  const sum = excited - inhibited;
  const reachesThreshold = sum >= threshold;
  const text =
    `${excited} exciting − ${inhibited} inhibiting = ${String(sum).replace("-", "−")}, ` +
    `which ${reachesThreshold ? "reaches" : "is below"} the threshold.`;
  if (fault) return `${text} Its relay has failed, and is ${fault} whatever the sum.`;
  return closed === reachesThreshold ? text : `${text} Its relay follows after a lag.`;
}

function formatSeizedMotors({ seized }) {
  if (!seized.length) return "";
  return ` Training cannot turn ${seized.map((rUnit) => `R${rUnit}`).join(", ")}: a seized motor (◣).`;
}

// A row outlives a change of its cord's sign or delay, so that a click which follows the change is not lost.
function renderCordList({ place: unitIndex, cords }, exposure, connection) {
  const list = getElement("cords");
  const editsDelays = getElement("edit-delays").checked;
  const listKey = getCordListKey(connection.frame);
  const hasNewCord = list.dataset.unit === String(unitIndex) && cords.length > list.children.length;
  updateChildren(list, [listKey, editsDelays], () =>
    cords.map(({ name }, index) => createCordRow(name, editsDelays, createCordSender(connection, listKey, index))),
  );
  list.dataset.unit = unitIndex;
  cords.forEach((cord, index) => renderCordRow(list.children[index], cord, exposure, connection.isBusy));
  if (hasNewCord) list.scrollTop = list.scrollHeight; // a cord from a unit is among the last rows
}

function getCordListKey({ unit }) {
  return unit && `${unit.name} ${unit.cords.map(({ name }) => name)}`;
}

// The server identifies a cord by its sign and delay, so they are read after any earlier edit has been applied.
function createCordSender(connection, listKey, index) {
  const { frame } = connection;
  return (fields) =>
    connection.sendWhenIdle(() => {
      if (getCordListKey(frame) !== listKey) return null; // the row is gone, as on the second click of a double click
      const { source, sign, delay } = frame.unit.cords[index];
      return { ...fields, unit: frame.unit.place, source, sign, delay };
    });
}

function createCordRow(name, editsDelay, sendCordCommand) {
  const createButton = (operation, title, className, ...children) => {
    const onclick = () => sendCordCommand({ do: "cord", how: operation });
    return createElement("button", { className, title, ariaLabel: title, onclick }, ...children);
  };
  return createElement(
    "div",
    { className: "cord row" },
    createButton("flip", `Flip the cord from ${name}`, "sign"),
    createElement("span"),
    ...(editsDelay ? [createDelayField(name, sendCordCommand), "ms"] : []),
    createButton("pull", `Pull the cord from ${name}`, "pull", "pull"),
  );
}

function renderCordRow(row, { name, sign, delay, live, fault }, exposure, isBusy) {
  const [signButton, description] = row.children;
  const field = row.querySelector("input");
  const isLate = delay > exposure;
  row.classList.toggle("active", live);
  row.classList.toggle("wide", Boolean(delay || fault || field));
  signButton.classList.toggle("negative", sign < 0);
  setText(signButton, sign > 0 ? "+" : "−");
  const phrases = [name, delay && !field && `${delay / 1000} ms`, isLate && "too late", fault];
  setText(description, phrases.filter(Boolean).join(", "));
  description.title = isLate ? `Its delay is longer than the exposure, ${exposure / 1000} ms` : "";
  if (field && !isBusy) renderNumberField(field, delay / 1000);
}

function createDelayField(name, sendCordCommand) {
  const ariaLabel = `Delay of the cord from ${name}, in milliseconds`;
  const field = createElement("input", { type: "number", min: 0, step: "any", ariaLabel });
  bindNumberField(field, (milliseconds) => sendCordCommand({ do: "delay", delay_ms: milliseconds }));
  return field;
}

// Text that the user is typing stays. An emptied field returns to `value`.
function renderNumberField(field, value) {
  field.dataset.renderedValue = value;
  if (!field.dataset.isEdited && field.value !== String(value)) field.value = value;
}

function bindNumberField(field, onCommit) {
  field.oninput = () => (field.dataset.isEdited = true);
  field.onblur = () => delete field.dataset.isEdited;
  field.onchange = () => {
    delete field.dataset.isEdited;
    if (field.value) onCommit(field.valueAsNumber);
    else field.value = field.dataset.renderedValue;
  };
}

function renderSliders({ place: unitIndex, volts, seized }, endStop, connection) {
  const container = getElement("potentiometer-sliders");
  const linkedRUnits = [...volts.keys()].filter((rUnit) => volts[rUnit] !== null);
  updateChildren(container, [unitIndex, linkedRUnits], () =>
    linkedRUnits.map((rUnit) => createPotentiometerControl(unitIndex, rUnit, endStop, connection)),
  );
  linkedRUnits.forEach((rUnit, index) => {
    const [name, slider, field] = container.children[index].children;
    setText(name, seized.includes(rUnit) ? `◣R${rUnit}` : `R${rUnit}`);
    if (connection.isBusy) return;
    slider.value = Math.sign(volts[rUnit]) * (Math.abs(volts[rUnit]) / endStop) ** (1 / SLIDER_EXPONENT);
    slider.ariaValueText = `${volts[rUnit].toFixed(2)} V`;
    renderNumberField(field, volts[rUnit].toFixed(2));
  });
}

function createPotentiometerControl(unitIndex, rUnit, endStop, connection) {
  const ariaLabel = `Potentiometer to R${rUnit}`;
  const slider = createElement("input", { type: "range", min: -1, max: 1, step: "any", ariaLabel });
  const field = createElement("input", { type: "number", step: 0.01, ariaLabel: `${ariaLabel}, in volts` });
  const sendVolts = (volts) => {
    field.value = volts.toFixed(2);
    connection.sendCoalesced({ do: "turn", unit: unitIndex, lamp: rUnit, volts });
  };
  slider.oninput = () => sendVolts(endStop * slider.valueAsNumber ** SLIDER_EXPONENT);
  slider.onkeydown = (event) => {
    const step = KEY_STEP_VOLTS[event.key];
    if (!step) return;
    event.preventDefault();
    sendVolts(Math.max(-endStop, Math.min(endStop, field.valueAsNumber + step)));
  };
  bindNumberField(field, sendVolts);
  return createElement("div", {}, createElement("span"), slider, field);
}
