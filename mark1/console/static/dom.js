// DOM helpers. All text enters the page through `setText` or `createElement`, never as markup.

export const getElement = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const childrenKeys = new WeakMap();

// Recreate the children only when `dependencies` change, so that focus and clicks survive a frame.
export function updateChildren(element, dependencies, createChildren) {
  const key = JSON.stringify(dependencies);
  if (childrenKeys.get(element) !== key) element.replaceChildren(...createChildren());
  childrenKeys.set(element, key);
}
