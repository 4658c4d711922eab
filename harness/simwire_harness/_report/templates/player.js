// The episode player: one pane for a report, two for a comparison, and one clock for all their videos and plots.

const DRIFT_SECONDS = 0.25;

function load(source) {
  return new Promise((resolve) => {
    const script = element("script", { src: source });
    script.onload = script.onerror = () => {
      script.remove();
      resolve(script.episode);
    };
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
  constructor(chip, episode, side) {
    this.element = $("#pane").content.firstElementChild.cloneNode(true);
    this.episode = episode;
    this.moments = episode ? momentsOf(episode.trace) : [{ control: 0, frame: -1 }];
    this.videos = [];
    this.plots = [];
    $(".side", this.element).textContent = side;
    $(".verdict", this.element).textContent = chip.verdict;
    $(".verdict", this.element).classList.add(chip.verdict);
    $(".ending", this.element).textContent = chip.ending;
    for (const name of ["facts", "provenance"]) {
      const facts = episode?.[name] ?? [];
      $(`.${name}`, this.element).hidden = !facts.length;
      $(`.${name} dl`, this.element).append(...facts.flatMap(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]));
    }
    if (!episode) this.complain(`${chip.source} is not beside this page. Copy the run's whole folder.`);
    else if (episode.problem) this.complain(`The evidence is incomplete: ${episode.problem}`);
    for (const video of episode?.videos ?? []) this.addVideo(video);
  }

  complain(text) {
    Object.assign($(".problem", this.element), { textContent: text, hidden: false });
  }

  addVideo({ name, url, follows }) {
    const video = element("video", { src: url, muted: true, playsInline: true, preload: "auto", controls: !follows });
    video.onerror = () => this.complain(`${url} is missing, or this browser cannot play H.264.`);
    video.onloadedmetadata = video.onseeked = () => follows && !player.playing && player.refresh();
    $(".videos", this.element).append(element("figure", { className: follows ? "" : "apart" }, video, element("figcaption", {}, name)));
    if (follows) this.videos.push(video);
  }

  get controls() {
    return this.moments.at(-1).control;
  }

  stopAt(control) {
    return Math.max(this.moments.findLastIndex((moment) => moment.control <= control), 0);
  }

  addPlots(span) {
    const pick = (control) => player.seek(player.longest.stopAt(control));
    this.plots = this.episode ? plotsOf(this.episode.trace, span, pick) : [];
    $(".plots", this.element).append(...this.plots.map((plot) => plot.element));
  }

  // With a frame at every stop, a video can run by itself at `speed`. Otherwise it is sent to each frame.
  show(index, speed) {
    const last = this.moments.length - 1;
    const { control, frame } = this.moments[index];
    const runs = speed > 0 && index < last && this.moments[last].frame === last;
    for (const plot of this.plots) plot.follow(control);
    for (const video of this.videos) {
      const time = (Math.max(frame, 0) + 0.5) / this.episode.fps;
      const tolerance = runs && !video.paused ? DRIFT_SECONDS * speed : 0.1 / this.episode.fps;
      video.parentElement.classList.toggle("unseen", frame < 0);
      if (!runs) video.pause();
      if (video.readyState && !video.seeking && Math.abs(video.currentTime - time) > tolerance) video.currentTime = time;
      if (runs) video.playbackRate = speed;
      if (runs && video.paused && !video.ended) video.play().catch(() => {}); // a pause may overtake it
    }
  }

  close() {
    for (const video of $$("video", this.element)) {
      video.removeAttribute("src");
      video.load();
    }
  }
}

const player = {
  panes: [],
  at: 0,
  playing: false,

  async open(link) {
    this.link = link;
    const chips = JSON.parse(link.dataset.episodes);
    const episodes = await Promise.all(chips.map((chip) => load(chip.source)));
    if (this.link !== link) return;
    const unfolded = $$("#panes details").map((details) => details.open);
    for (const pane of this.panes) pane.close();
    this.panes = chips.map((chip, i) => new Pane(chip, episodes[i], chips.length > 1 ? "AB"[i] : ""));
    this.longest = this.panes.reduce((a, b) => (b.controls > a.controls ? b : a));
    this.fps = this.longest.episode?.fps ?? 1;
    for (const pane of this.panes) pane.addPlots(this.longest.controls);
    $("#panes").replaceChildren(...this.panes.map((pane) => pane.element));
    $$("#panes details").forEach((details, i) => (details.open = unfolded[i]));
    $("#episode-title").textContent = link.dataset.title;
    $("#instruction").textContent = episodes.find((episode) => episode?.instruction)?.instruction ?? "";
    $("#scrubber").max = this.last = this.longest.moments.length - 1;
    $(".transport").hidden = this.last === 0;
    this.seek(0);
  },

  seek(index) {
    this.playing = false;
    this.at = clamp(index, 0, this.last);
    this.refresh();
  },

  toggle() {
    if (this.playing) return this.seek(Math.floor(this.at));
    if (this.at >= this.last) this.seek(0);
    const run = (this.playing = {});
    let before;
    const tick = (now) => {
      if (this.playing !== run) return;
      this.at += ((now - (before ?? now)) / 1000) * this.fps * $("#speed").value;
      before = now;
      if (this.at >= this.last) return this.seek(this.last);
      this.refresh();
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  },

  refresh() {
    const index = Math.floor(this.at);
    const { control, frame } = this.longest.moments[index];
    const shown = frame >= 0 && frame !== control ? `frame ${frame}, ` : "";
    $("#scrubber").value = index;
    $("#position").value = `${shown}control ${control} of ${this.longest.controls}`;
    $("#play").textContent = this.playing ? "Pause" : "Play";
    const speed = this.playing ? Number($("#speed").value) : 0;
    for (const pane of this.panes) pane.show(pane === this.longest ? index : pane.stopAt(control), speed);
  },
};

$("#play").onclick = () => player.toggle();
$("#scrubber").oninput = (event) => player.seek(Number(event.target.value));
