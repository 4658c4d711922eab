"use strict";
// Text from a run is only ever assigned as text, and never parsed as HTML.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function drawing(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const bands = (marked) => marked.map((yes, i) => (yes ? `M${i} 0h1V100h-1Z` : "")).join("");

// One series over `span` controls. Value i belongs to control i + 1, which runs from x = i to x = i + 1.
// A value may be null. One that is `ahead` was known before its control, and is shown with the state that led to it.
class Plot {
  constructor(name, values, [low, high], span, { solved = [], delayed, restarts, rounds, branches, onPick, ahead = false }) {
    const y = (value) => (94 - (88 * (clamp(value, low, high) - low)) / (high - low || 1)).toFixed(1);
    const line = (value, i) => (value === null ? "" : `${(values[i - 1] ?? null) === null ? `M${i} ` : "V"}${y(value)}H${i + 1}`);
    const svg = drawing("svg", { viewBox: `0 0 ${span} 100`, preserveAspectRatio: "none", role: "img", "aria-label": name });
    const paths = {
      zero: `M0 ${y(0)}H${span}`,
      delayed: bands(delayed),
      solved: bands(solved),
      area: `M0 ${y(0)}${values.map((value, i) => `V${y(value ?? 0)}H${i + 1}`).join("")}V${y(0)}Z`,
      values: values.map(line).join(""),
      restarts: restarts.map((control) => `M${control} 0V100`).join(""),
      rounds: rounds.map((control) => `M${control} 0V100`).join(""),
      branches: branches.map((control) => `M${control} 0V100`).join(""),
      cursor: "",
    };
    svg.append(...Object.entries(paths).map(([kind, d]) => drawing("path", { class: kind, d })));
    svg.onpointerdown = svg.onpointermove = (event) => {
      const box = svg.getBoundingClientRect();
      if (event.buttons === 1) onPick(Math.round((span * (event.clientX - box.left)) / box.width));
    };
    Object.assign(this, { values, ahead });
    const frame = element("div", { className: "frame" }, svg);
    Object.assign(frame.dataset, { low: Number(low.toPrecision(3)), high: Number(high.toPrecision(3)) });
    const heading = element("p", {}, element("span", { title: name }, name), element("output"));
    this.element = element("div", { className: "plot" }, heading, frame);
  }

  // Shows the control that led to the present state.
  follow(control) {
    $(".cursor", this.element).setAttribute("d", `M${control} 0V100`);
    const text = this.ahead ? Number(this.values[control]?.toPrecision(4)) : this.values[control - 1]?.toFixed(3);
    $("output", this.element).value = Number.isNaN(Number(text)) ? "" : text;
  }
}

// The least round range that holds 0 and these values.
function rangeOf(values) {
  const roundUp = (size) => {
    const power = 10 ** Math.floor(Math.log10(size));
    return size && [1, 2, 5, 10].map((step) => step * power).find((round) => round >= size * (1 - 1e-9));
  };
  const [below, above] = [-1, 1].map((sign) => roundUp(values.reduce((most, value) => Math.max(most, sign * value), 0)));
  return [-below, below || above ? above : 1];
}

// What every plot of an episode marks.
const marksOf = ({ delayed, restarts, instructions }, branches, onPick) => ({ delayed, restarts, rounds: instructions.map(([control]) => control).filter(Boolean), branches, onPick });

function distancePlots({ distances }, span, marks) {
  const series = ["hand to object, m", "object to goal, m"].map((name, i) => [name, distances.map((pair) => pair?.[i] ?? null)]);
  return series.filter(([, values]) => values.some((value) => value !== null)).map(([name, values]) => new Plot(name, values, rangeOf(values), span, marks));
}

// `range` is that of the reward. An action's is its bounds, widened to hold its values.
function plotsOf({ actions, rewards, successes }, space, span, range, marks) {
  if (!actions.length || !space) return [];
  const widened = (bounds, values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], bounds);
  const reward = new Plot("reward", rewards, range, span, { solved: successes, ...marks });
  reward.element.classList.add("reward");
  // A user's env may have no bounds, and its actions may leave those that it has.
  const bounds = (i) => [space.low, space.high].map((bound) => bound[i] ?? bound).map((bound) => (Math.abs(bound) < 1e38 ? bound : 0));
  const axes = space.columns.map((name, i) => {
    const values = actions.map((action) => action[i]);
    return new Plot(name, values, widened(bounds(i), values), span, marks);
  });
  return [...axes, reward];
}
