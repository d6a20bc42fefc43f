// The status line, which shows an error, explains the latest events, or suggests the next step.

import { getElement, setText } from "./dom.js";
import { formatCountOf, formatStep } from "./format.js";
import { findWord, matchesWord } from "./response.js";

const DISCONNECTED_MESSAGE = "No answer from the machine. Is mark1 console still running?";
const EVENT_DESCRIPTIONS = {
  "slide changes": "The projector changes the slide, behind a closed shutter.",
  "shutter opens": "The shutter opens, and light falls on the retina.",
  "frame changes": "The slide moves: its next frame falls on the retina.",
  "cells change": "The cells follow the light, after a lag.",
  "relays change": "The relays follow the cells, through their cords.",
  "R-units settle": "The meters settle on the sum of the potentiometers behind the closed relays.",
  "operator reads": "The operator reads the lamps.",
  "motors start": "The motors start.",
  "motors stop": "The motors stop.",
  "shutter closes": "The shutter closes.",
};
const EARLY_TRAINING_PRESENTATIONS = 150;
const MAX_LISTED_LABELS = 5;

const tutorialProgress = { hasDrawn: false, hasSelectedUnit: false };

export function renderStatus({ frame, isOpen }, localState) {
  const refusal = frame.heard === localState.dismissedRefusal ? "" : frame.refusal;
  const error = isOpen ? localState.error || refusal : DISCONNECTED_MESSAGE;
  getElement("status-bar").classList.toggle("error", Boolean(error));
  if (!error) updateTutorialProgress(frame);
  setText(getElement("status"), error || getStatusText(frame, localState.pendingCordSign));
  getElement("replugging").hidden = !isOpen || !frame.replugging;
  if (frame.replugging) {
    getElement("replugging-progress").value = frame.replugging.progress;
    setText(getElement("replugging-time"), `${frame.replugging.remaining} left`);
  }
}

function updateTutorialProgress(frame) {
  if (frame.own && !frame.dark && frame.presentations) tutorialProgress.hasDrawn = true;
  if (frame.unit) tutorialProgress.hasSelectedUnit = true;
}

function getStatusText(frame, pendingCordSign) {
  if (pendingCordSign) {
    const cordType = pendingCordSign > 0 ? "exciting" : "inhibiting";
    const cord = `an ${cordType} cord into ${frame.unit.name}`;
    return `Click a cell, an A-unit or a lamp, or type its name, to plug ${cord}. Escape cancels.`;
  }
  if (frame.replugging) {
    const { operation, cordCount } = frame.replugging;
    const cords = formatCountOf(cordCount, "cord");
    return `Rewiring “${operation}”: the operator pulls or plugs ${cords} of the ringed A-units.`;
  }
  if (frame.notice) return frame.notice;
  if (frame.events.length) return frame.events.map((event) => describeEvent(event, frame)).join(" ");
  if (frame.running && frame.marks.length) {
    const [, time, name] = frame.marks.at(-1);
    return `Training goes on. The latest change, at ${time}, was ${name}.`;
  }
  if (frame.unit) {
    return (
      "Thick cords carry a signal, and dashed ones have a delay. " +
      "Click a cord's sign to flip it, pull it, or slide a potentiometer, and watch the meters."
    );
  }
  if (frame.page && frame.presentations && !frame.running) {
    return "Click a character of the page to put it on the retina. If it is misread, name it and press Teach.";
  }
  return getTutorialHint(frame);
}

function describeEvent(event, frame) {
  const steps = frame.correction?.filter(Boolean).map(Math.abs) ?? [];
  if (!steps.length || !event.startsWith("motors")) return EVENT_DESCRIPTIONS[event] ?? `Now: ${event}.`;
  const [minStep, maxStep] = [Math.min(...steps), Math.max(...steps)].map(formatStep);
  const step = `each potentiometer behind a closed relay by ${minStep === maxStep ? "" : `${minStep} to `}${maxStep}`;
  if (event === "motors stop") return `The motors stop. They have turned ${step}.`;
  return `${describeCorrectedLamps(frame)} The motors start, to turn ${step}.`;
}

function describeCorrectedLamps({ correction, meters, margin, words, label }) {
  const word = findWord(words, label);
  if (!word) return "";
  const namesByReason = new Map();
  meters.forEach((volts, rUnit) => {
    if (!correction[rUnit]) return;
    let reason = "Right, but corrected by the rule or the operator's mistake";
    if (!matchesWord(word, rUnit, volts)) reason = "Wrong";
    else if (Math.abs(volts) <= margin) reason = `Right, but within the margin of ±${margin} V`;
    namesByReason.set(reason, [...(namesByReason.get(reason) ?? []), `R${rUnit}`]);
  });
  return [...namesByReason].map(([reason, names]) => `${reason}: ${names.join(", ")}.`).join(" ");
}

function getTutorialHint(frame) {
  if (!frame.hasSlides) return "Draw on the retina, name your drawing and press Teach.";
  if (!frame.presentations) {
    return (
      "1. This machine knows nothing yet. Press Train: an operator shows it slides, " +
      "and corrects every wrong lamp."
    );
  }
  if (frame.running && frame.presentations < EARLY_TRAINING_PRESENTATIONS) {
    return "Each wrong lamp turns its potentiometers. Watch them fill in, and the learning curve climb.";
  }
  if (frame.about.frames > 1) {
    return "2. It learns moving slides. Press Play to watch each frame, or drop an animated GIF on the retina.";
  }
  if (!tutorialProgress.hasDrawn) {
    return `2. Now draw on the retina, or drop a picture or a page on it. It has been learning ${formatLabels(frame.words)}`;
  }
  if (!frame.examples) {
    return (
      "3. Teach it something new: Clear, draw, name it and press Teach. " +
      "A new name gets a spare lamp, or an unused pattern of lamps."
    );
  }
  if (!tutorialProgress.hasSelectedUnit) return "4. Click any A-unit to see its cords, and rewire it.";
  return (
    "Try knocking out A-units: how many can it lose, and can training make up for them? " +
    "Or slow the pace and watch one slide."
  );
}

function formatLabels(words) {
  const labels = words.slice(0, MAX_LISTED_LABELS).map(([label]) => label);
  return labels.join(", ") + (words.length > MAX_LISTED_LABELS ? "…" : "");
}
