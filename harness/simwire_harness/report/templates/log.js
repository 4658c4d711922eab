// What the policy logged. Each state is shown with the last decision that was made in it, or before it.

// A name's texts or images.
class Logged {
  constructor(name, values) {
    this.values = values;
    const hasImages = values.some((value) => value?.url);
    const heading = element("p", {}, element("span", { title: name }, name), element("output"));
    this.element = element("div", { className: `logged ${hasImages ? "image" : "text"}` }, heading, element("div"));
  }

  follow(control) {
    const value = this.values[Math.min(control, this.values.length - 1)];
    if (value === this.shown) return;
    this.shown = value;
    $("output", this.element).value = value?.caption ?? "";
    $("div", this.element).replaceChildren(value?.url ? element("img", { src: value.url, alt: "" }) : String(value ?? ""));
  }
}

function logViews({ log, trace }, span, marks) {
  const latest = [];
  for (let control = 0, decision = -1; control <= trace.actions.length; control++) {
    while (trace.decisions[decision + 1] <= control) decision++;
    latest.push(decision);
  }
  const views = log.map(([name, logged]) => {
    const values = latest.map((decision) => logged[decision] ?? null);
    const areNumbers = values.every((value) => value === null || typeof value === "number");
    return areNumbers ? new Plot(name, values, rangeOf(values), span, { ...marks, ahead: true }) : new Logged(name, values);
  });
  const place = ({ element }) => ["plot", "image", "text"].findIndex((kind) => element.classList.contains(kind));
  return views.sort((a, b) => place(a) - place(b));
}
