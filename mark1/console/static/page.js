// An uploaded page: the annotated picture, a button over each character, and the text.

import { createElement, getElement, setText } from "./dom.js";
import { formatCount } from "./format.js";

// In CSS pixels. A page that would be smaller than the minimum scrolls.
const MIN_CHARACTER_HEIGHT = 16;
const MAX_CHARACTER_HEIGHT = 90;
const REREAD_DELAY_MS = 400; // so that dragging a slider does not read the page at each step

let renderedPage = null;
let rereadTimer;

export function bindPageControls(connection) {
  const buttons = getElement("page-characters");
  const selectCharacter = (index) => connection.sendCoalesced({ do: "character", index });
  getElement("close-page").onclick = () => connection.sendCommand({ do: "close" });
  buttons.onclick = ({ target }) => {
    if (target !== buttons) selectCharacter([...buttons.children].indexOf(target));
  };
  buttons.onkeydown = (event) => {
    const index = findNextIndex(renderedPage.characters, [...buttons.children].indexOf(event.target), event.key);
    if (index === undefined) return;
    event.preventDefault();
    if (!buttons.children[index]) return;
    buttons.children[index].focus();
    selectCharacter(index);
  };
}

// The index that `key` moves to, which may be out of range; undefined for any other key.
function findNextIndex(characters, index, key) {
  const lineOffset = { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!lineOffset) return { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: characters.length - 1 }[key];
  const { line, box } = characters[index];
  const distances = characters.map((other) =>
    other.line === line + lineOffset ? Math.abs(other.box[0] + other.box[2] - box[0] - box[2]) : Infinity,
  );
  const minDistance = Math.min(...distances);
  return minDistance === Infinity ? -1 : distances.indexOf(minDistance);
}

export function renderUploadedPage(frame, connection) {
  const { page, character: selectedIndex } = frame;
  clearTimeout(rereadTimer);
  if (!page && !renderedPage) return;
  getElement("page-section").hidden = !page;
  document.querySelector("main").classList.toggle("has-page", Boolean(page));
  if (page && page !== renderedPage) renderPicture(page);
  renderedPage = page;
  if (!page) return;

  [...getElement("page-characters").children].forEach((button, index) => {
    button.ariaCurrent = index === selectedIndex;
    button.tabIndex = index === (selectedIndex ?? 0) ? 0 : -1;
  });
  const summary = `${formatCount(page.characters.length)} characters`;
  setText(getElement("page-caption"), frame.pageStale ? "read before the latest change" : summary);
  setText(getElement("page-selection"), selectedIndex === null ? "" : formatCharacter(page.characters[selectedIndex]));
  if (frame.pageStale && !frame.running && !frame.events.length && !frame.refusal) {
    rereadTimer = setTimeout(() => connection.sendCommand({ do: "reread" }), REREAD_DELAY_MS);
  }
}

function renderPicture({ image, width, height, characterHeight, doubtThreshold, characters, text }) {
  getElement("page-image").src = image;
  const { style } = getElement("page-picture");
  style.setProperty("--aspect-ratio", width / height);
  style.minWidth = `${(width * MIN_CHARACTER_HEIGHT) / characterHeight}px`;
  style.maxWidth = `${(width * MAX_CHARACTER_HEIGHT) / characterHeight}px`;

  const createButton = (character) => {
    const [left, top, right, bottom] = character.box;
    const button = createElement("button", { title: formatCharacter(character) });
    button.style.left = `${(100 * left) / width}%`;
    button.style.top = `${(100 * top) / height}%`;
    button.style.width = `${(100 * (right - left)) / width}%`;
    button.style.height = `${(100 * (bottom - top)) / height}%`;
    return button;
  };
  const buttons = getElement("page-characters");
  const focusedIndex = [...buttons.children].indexOf(document.activeElement);
  buttons.replaceChildren(...characters.map(createButton));
  buttons.children[focusedIndex]?.focus();
  setText(getElement("page-text"), text);
  setText(getElement("page-legend"), `Bars show the doubt; amber is ${formatDoubt(doubtThreshold)} or more.`);
}

const formatDoubt = (doubt) => `${Math.round(100 * doubt)}%`;

function formatCharacter({ label, runnerUp, doubt }) {
  return `${label}, doubt ${formatDoubt(doubt)}${runnerUp === null ? "" : `, runner-up ${runnerUp}`}`;
}
