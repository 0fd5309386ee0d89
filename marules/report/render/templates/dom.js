// DOM helpers shared by the report's scripts. Text is always set as text, never parsed as HTML.
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function appendSvgElement(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function readScriptData(container) {
  return JSON.parse(container.querySelector('script[type="application/json"]').textContent);
}

function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

// Shows `tooltip` beside the horizontal offset `x`, within the width of its parent.
function showTooltip(tooltip, x, ...children) {
  tooltip.replaceChildren(...children);
  tooltip.hidden = false;
  const parentWidth = tooltip.parentElement.clientWidth;
  const left = x > parentWidth / 2 ? x - tooltip.offsetWidth - 12 : x + 12;
  tooltip.style.left = `${clamp(left, 0, parentWidth - tooltip.offsetWidth)}px`;
}

// Calls `callback` now, and again whenever the width of `element` changes.
function observeWidth(element, callback) {
  let width = element.clientWidth;
  callback();
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(callback);
  }).observe(element);
}
