// The episode player: one pane for a report, two for a comparison, and one clock for all their videos and plots.

const FASTEST_DISPLAY_HZ = 60;
const MANY_PLOTS = 6;
const OUTDATED = "This page is out of date: its files have been written again. Reload it with Shift held.";
// A page may not fetch from file:, nor from a server that sandboxes it.
const MAY_FETCH = location.protocol.startsWith("http") && origin !== "null";

// Never from a cache: the file on disk is what tells an open page that its run has been replaced.
function load({ source, key }) {
  return new Promise((resolve) => {
    const script = element("script", { src: `${source}?${key}-${Math.random()}` });
    const finish = (loaded) => {
      script.remove();
      resolve(loaded);
    };
    script.onload = () => finish(script.key === key ? { episode: script.episode } : { problem: OUTDATED });
    script.onerror = () => finish({ problem: `${source} is not beside this page. Reload it, or copy its whole folder.` });
    document.head.append(script);
  });
}

// The scrubber's stops: each frame, and each control that has none. Such a control keeps the last frame, or -1.
function momentsOf({ actions, frames }) {
  const moments = [];
  for (let control = 0, frame = -1; control <= actions.length; control++) {
    if (frames[frame + 1] !== control) moments.push({ control, frame });
    while (frames[frame + 1] === control) moments.push({ control, frame: ++frame });
  }
  return moments;
}

class Pane {
  constructor(chip, { episode, problem }, side) {
    this.element = $("#pane").content.firstElementChild.cloneNode(true);
    this.episode = episode;
    this.moments = episode ? momentsOf(episode.trace) : [{ control: 0, frame: -1 }];
    this.synced = [];
    this.plots = [];
    this.closing = new AbortController();
    $(".side", this.element).textContent = side;
    $(".verdict", this.element).textContent = chip.grade;
    $(".verdict", this.element).classList.add(chip.verdict);
    $(".ending", this.element).textContent = chip.ending;
    for (const name of ["facts", "provenance"]) {
      const facts = episode?.[name] ?? [];
      $(`.${name}`, this.element).hidden = !facts.length;
      $(`.${name} dl`, this.element).append(...facts.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]));
    }
    if (!episode) this.complain(problem);
    else if (episode.problem) this.complain(`The evidence is incomplete: ${episode.problem}`);
    else if (episode.note) this.complain(episode.note);
    for (const video of episode?.videos ?? []) this.addVideo(video);
    if (episode) $(".hints", this.element).append(...this.hints(chip.short_name).map((parts) => element("p", {}, ...[parts].flat())));
  }

  hints(name) {
    const { videos, trace, branch } = this.episode;
    const hints = videos.filter((video) => !video.follows).map((video) => `${video.name} does not match the controls frame for frame, so it has its own play button.`);
    const demo = videos.find((video) => video.since !== null);
    if (demo) hints.push(`The demo is a replay of the trajectory that was handed in${demo.since ? `, which begins after control ${demo.since}` : ""}.`);
    if (videos.some((video) => video.follows && video !== demo) && trace.frames.length <= this.controls) {
      hints.push(`Only the frames that the policy was sent were recorded: ${trace.frames.length} in ${this.controls} controls. Each stays until the next.`);
    }
    if (trace.delayed.length) hints.push([element("i", { className: "chip delayed" }), " These controls ran while a decision was on its way."]);
    if (branch !== null) hints.push([element("i", { className: "branch-key" }), ` The policy took over here, after control ${branch}. The controls before are those of the original.`]);
    if (videos.length) hints.push(["For a slide: ", element("code", {}, `simwire clip DIR ${name} ${name.replaceAll("/", "-")}.gif`)]);
    if (this.controls) hints.push(["To branch: ", element("code", {}, `simwire rerun DIR ${name} --from CONTROL --policy POLICY`)]);
    return hints;
  }

  complain(text) {
    Object.assign($(".problem", this.element), { textContent: text, hidden: false });
  }

  addVideo({ name, url, integrity, frames, follows, since }) {
    const video = element("video", { muted: true, playsInline: true, preload: "auto", controls: !follows });
    const figure = element("figure", { className: follows && since === null ? "" : "apart" }, video, element("figcaption", {}, name));
    figure.ariaBusy = "true";
    video.onloadeddata = () => (figure.ariaBusy = null);
    const drop = (reason) => {
      this.synced = this.synced.filter((each) => each.video !== video);
      figure.remove();
      this.complain(`${url.split("?")[0]} ${reason}`);
    };
    const replaced = "has been replaced since this page was written.";
    video.onerror = () => drop("is missing, or this browser cannot play H.264.");
    video.onseeked = () => follows && !player.playing && player.refresh();
    video.onloadedmetadata = () => {
      if (Math.abs(video.duration * this.episode.actions.hz - frames) > 1.5) return drop(replaced);
      if (follows && !(video.seekable.length && video.seekable.end(0))) return drop("cannot be sought on this server. Open the page from its file.");
      video.onseeked();
    };
    $(".videos", this.element).append(figure);
    if (follows) this.synced.push(new SyncedVideo(video, this, since));
    if (MAY_FETCH) this.download(video, url, integrity).catch(() => drop(`is missing, or ${replaced}`));
    else video.src = url;
  }

  // Whole, because a browser cannot seek on a server that has no range requests.
  async download(video, url, integrity) {
    const { signal } = this.closing;
    const response = await fetch(url, { integrity, signal, cache: "no-store" });
    const blob = await response.blob();
    signal.throwIfAborted();
    const address = (video.src = URL.createObjectURL(blob));
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  }

  get controls() {
    return this.moments.at(-1).control;
  }

  stopAt(control) {
    return Math.max(this.moments.findLastIndex((moment) => moment.control <= control), 0);
  }

  addPlots(span, rewardRange, branches) {
    if (!this.episode) return;
    const { trace, actions } = this.episode;
    const marks = marksOf(trace, branches, (control) => player.seek(player.longest.stopAt(control)));
    const plots = plotsOf(trace, actions, span, rewardRange, marks);
    const diagnosis = [...distancePlots(trace, span, marks), ...logViews(this.episode, span, marks)];
    $(".plots", this.element).append(...plots.map((plot) => plot.element));
    $(".diagnosis", this.element).append(...diagnosis.map((view) => view.element));
    $(".stage", this.element).classList.toggle("wide", plots.length > MANY_PLOTS);
    this.plots = [...plots, ...diagnosis];
  }

  instructionAt(control) {
    return this.episode?.trace.instructions.findLast(([since]) => since <= control)?.[1] ?? this.episode?.instruction ?? "";
  }

  get isLoading() {
    return this.synced.some(({ video }) => video.parentElement.ariaBusy);
  }

  get lead() {
    return this.synced.find((each) => each.running);
  }

  // The plots keep to this pane's own video, also while that catches up with the clock.
  show(stop, speed, keepsClock) {
    const { lead } = this;
    for (const each of this.synced) each.show(stop, speed, keepsClock && each === lead);
    const { control } = this.moments[Math.floor(keepsClock ? stop : (this.lead?.playhead ?? stop))];
    for (const plot of this.plots) plot.follow(control);
  }

  close() {
    for (const video of $$("video", this.element)) {
      video.removeAttribute("src");
      video.load();
    }
    this.closing.abort();
  }
}

const player = {
  panes: [],
  at: 0,
  playing: false,

  async open(link) {
    this.link = link;
    const chips = JSON.parse(link.dataset.episodes);
    const sides = JSON.parse(link.dataset.sides ?? "[]");
    const loaded = await Promise.all(chips.map(load));
    if (this.link !== link) return;
    const unfolded = $$("#panes details").map((details) => details.open);
    for (const pane of this.panes) pane.close();
    this.panes = chips.map((chip, i) => new Pane(chip, loaded[i], sides[i] ?? ""));
    this.longest = this.panes.reduce((a, b) => (b.controls > a.controls ? b : a));
    this.fps = this.longest.episode?.actions?.hz ?? 1;
    const rewardRange = rangeOf(this.panes.flatMap((pane) => pane.episode?.trace.rewards ?? []));
    const branches = this.panes.map((pane) => pane.episode?.branch ?? null).filter((control) => control !== null);
    for (const pane of this.panes) pane.addPlots(this.longest.controls, rewardRange, branches);
    $("#panes").replaceChildren(...this.panes.map((pane) => pane.element));
    $$("#panes details").forEach((details, i) => (details.open = unfolded[i]));
    $("#episode-title").textContent = link.dataset.title;
    $("#wording").textContent = this.panes.map((pane, i) => pane.episode?.wording && `${chips.length > 1 ? `${"AB"[i]}: ` : ""}${pane.episode.wording}`).filter(Boolean).join(" ");
    if (!this.speedChosen) $("#speed").value = this.fps > FASTEST_DISPLAY_HZ ? "0.5" : "1";
    $("#absent").hidden = true;
    $("#scrubber").max = this.last = this.longest.moments.length - 1;
    $(".transport").hidden = this.last === 0;
    this.seek(0);
  },

  refuse(reason) {
    for (const pane of this.panes) pane.close();
    Object.assign(this, { link: null, panes: [], playing: false });
    for (const part of $$("#panes, #instruction, #wording")) part.replaceChildren();
    $("#episode-title").textContent = "No such episode";
    $(".transport").hidden = true;
    Object.assign($("#absent"), { textContent: reason, hidden: false });
  },

  // The clock waits for a video that is still on its way.
  get speed() {
    return this.playing && !this.panes.some((pane) => pane.isLoading) ? Number($("#speed").value) : 0;
  },

  seek(index) {
    this.playing = false;
    this.at = clamp(index, 0, this.last);
    this.refresh();
  },

  toggle() {
    if (!this.panes.length) return;
    if (this.playing) return this.seek(Math.floor(this.at));
    if (this.at >= this.last) this.seek(0);
    const run = (this.playing = {});
    let before;
    const tick = (now) => {
      if (this.playing !== run) return;
      this.at = this.longest.lead?.playhead ?? this.at + ((now - (before ?? now)) / 1000) * this.fps * this.speed;
      before = now;
      if (this.at >= this.last) return this.seek(this.last);
      this.refresh();
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  },

  refresh() {
    if (!this.panes.length) return;
    const index = Math.floor(this.at);
    const { control, frame } = this.longest.moments[index];
    const shown = frame >= 0 && frame !== control ? `frame ${frame}, ` : "";
    $("#scrubber").value = index;
    $("#position").value = `${shown}control ${control} of ${this.longest.controls}`;
    const asked = this.panes.map((pane) => pane.instructionAt(control));
    const differ = new Set(asked.filter(Boolean)).size > 1;
    const instruction = differ ? asked.map((text, i) => `${"AB"[i]}: ${text}`).join("\n") : (asked.find(Boolean) ?? "");
    if ($("#instruction").textContent !== instruction) $("#instruction").textContent = instruction;
    $("#play").textContent = this.playing ? "Pause" : "Play";
    const { speed } = this;
    for (const pane of this.panes) pane.show(pane === this.longest ? index : pane.stopAt(control), speed, pane === this.longest);
  },
};

$("#speed").onchange = () => (player.speedChosen = true);
$("#play").onclick = () => player.toggle();
$("#scrubber").oninput = (event) => player.seek(Number(event.target.value));
